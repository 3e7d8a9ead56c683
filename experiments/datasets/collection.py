"""Collects background demonstrations. Beside them goes a table of the world's states, which no learner reads."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from ...data.demonstrations import (
    FRAMES,
    STEPS,
    has_demonstrations,
    seal_demonstrations,
    step_dtype,
    write_demonstration_shard,
)
from ...data.records import to_records
from ...data.table import Table, is_sealed, seal_table, shard_path, write_shard
from ...envs.house.background import reset_background
from ...envs.house.kinds import built_in_kinds
from ...envs.house.playing import house_player
from ...envs.house.scripted import RecordedDemonstrator
from ...envs.house.types import MOVEMENT_RANGES, NOTHING, State
from ...envs.house.world import TRAINING, World, episode_key
from ...envs.outcomes import SUCCESS
from ...envs.rollout import Episode, Player
from ..config.schema import DemonstrationConfig
from ..runtime import hosts
from ..runtime.progress import progress

STATES = "states"


def world_states(folder: Path) -> Table:
    """For each step: the `state`, each thing's `shares` of its frame, and the thing `held` after it."""
    return Table(folder / STATES)


@cache
def _player(world: World, noise: float) -> Player:
    def begin(row: jax.Array) -> tuple[State, jax.Array]:
        key = episode_key(*row[:3])
        return reset_background(world, key, row[4:] > 0, row[3]), jax.random.fold_in(key, 100)

    return house_player(world, RecordedDemonstrator(world, noise), begin)


class Shard(NamedTuple):
    frames: np.ndarray
    steps: np.ndarray
    states: np.ndarray

    def write(self, folder: Path, index: int) -> None:
        write_shard(folder / STATES, index, self.states)
        write_demonstration_shard(folder, index, self.frames, self.steps)


def shard_of(episodes: list[Episode]) -> Shard:
    """The episodes hold what `RecordedDemonstrator` records."""

    def column(*path: str) -> np.ndarray:
        parts = [episode.steps for episode in episodes]
        for name in path:
            parts = [part[name] for part in parts]
        # Without a dtype, NumPy works out a common one for every pair of nested records.
        return np.concatenate(parts, dtype=parts[0].dtype)

    steps = np.zeros(sum(len(episode.steps) for episode in episodes), step_dtype(len(MOVEMENT_RANGES)))
    steps["first"], steps["text"] = column("state", "time") == 0, column("observation", "text")
    steps["reward"] = column("outcome") == SUCCESS
    for prefix, action in (("", column("chosen")), ("executed_", column("executed"))):
        steps[f"{prefix}speech"] = action["speech"]
        steps[f"{prefix}movement"] = np.stack([action[name] - low for name, (low, _) in MOVEMENT_RANGES.items()], 1)
    states = to_records({name: column(name) for name in ("state", "shares", "held")})
    return Shard(column("observation", "image"), steps, states)


def seal(world: World, folder: Path, shards: int) -> None:
    added = [asdict(kind) for kind in world.kinds if kind not in built_in_kinds()]
    seal_table(folder / STATES, shards, kinds=[kind.name for kind in world.kinds], added_kinds=added)
    seal_demonstrations(folder, shards, world.phrases, MOVEMENT_RANGES)


def collect(
    world: World,
    config: DemonstrationConfig,
    seed: int,
    folder: Path,
    *,
    stream: int = TRAINING,
    featured: str | None = None,
    extra: Iterable[Shard] = (),
) -> None:
    """Writes the shards that are missing, and then the `extra` ones. Hosts take turns at them."""
    if not hosts.on_any(not (has_demonstrations(folder) and is_sealed(folder / STATES))):
        return
    size = config.episodes_per_shard
    shards = -(-config.episodes // size)
    missing = [
        shard
        for shard in hosts.my_turns(shards)
        if not all(shard_path(folder / table, shard).exists() for table in (STATES, FRAMES, STEPS))
    ]
    numbers = [range(shard * size, min((shard + 1) * size, config.episodes)) for shard in missing]
    held_out = np.isin(np.arange(len(world.kinds)), [world.kind_index(name) for name in config.held_out])
    queue = np.zeros((sum(map(len, numbers)), 4 + len(held_out)), np.int32)
    queue[:] = [stream, seed, 0, NOTHING if featured is None else world.kind_index(featured), *held_out]
    queue[:, 2] = [number for shard in numbers for number in shard]

    ended: dict[int, list[Episode]] = {shard: [] for shard in missing}
    sizes = dict(zip(missing, map(len, numbers), strict=True))
    with progress(f"Collecting {folder.name}", len(queue)) as advance:
        for episode in _player(world, config.noise).play(queue, step_limit=config.step_limit):
            shard = int(queue[episode.number, 2]) // size
            ended[shard].append(episode)
            advance(1)
            if len(ended[shard]) == sizes[shard]:
                shard_of(sorted(ended.pop(shard), key=lambda episode: episode.number)).write(folder, shard)

    def finish() -> None:
        count = shards
        for more in extra:
            more.write(folder, count)
            count += 1
        seal(world, folder, count)

    hosts.on_leader(finish)
