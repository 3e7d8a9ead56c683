"""Episodes that people played: each is a folder of demonstrations, and a record of how it ended."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ...data.demonstrations import TEXT_FIELDS, Demonstrations
from ...data.errors import InputError
from ...data.files import read_document
from ...data.records import from_records
from ...envs.house.types import Scene
from ...envs.house.world import World
from ..runtime.progress import say
from .audit import Leak, audit
from .collection import Shard, world_states

EPISODES, RECORD = "episodes", "episode.json"


def played_episodes(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in sorted(folder.glob(f"{EPISODES}/*/{RECORD}")):
        yield path.parent, read_document(path, "task", "object", "reward")


def people_rewards(folder: Path, task: str, name: str) -> list[float]:
    rewards = [e["reward"] for _, e in played_episodes(folder) if (e["task"], e["object"]) == (task, name)]
    if not any(rewards):
        raise InputError(f"Nobody in {folder} has succeeded at {task} with the {name}: see `innerspeech play`.")
    return rewards


def normalized_by_people(row: dict[str, Any], rewards: Sequence[float]) -> dict[str, Any]:
    mean = float(np.mean(rewards))
    by_people = {"normalized_by": "people", "people_reward": mean, "people_episodes": len(rewards)}
    return row | {"normalized": row["reward"] / mean, **by_people}


def people_shards(world: World, folder: Path, held_out: Sequence[str]) -> Iterator[Shard]:
    """The successful episodes that neither name nor handle a held-out object, drawn at the world's resolution."""
    episodes, kinds = list(played_episodes(folder)), [world.kinds[world.kind_index(name)] for name in held_out]
    if not episodes:
        raise InputError(f"{folder} holds no episodes from `innerspeech play`.")
    draw, left_out = jax.jit(lambda scene: world.render(scene).image), 0
    for path, record in episodes:
        try:
            audit(path, [], kinds, 0)
        except Leak:
            left_out += 1
            continue
        if record["reward"]:
            stored, states = Demonstrations(path), world_states(path).shard(0)
            steps = stored.steps.shard(0)
            for field in TEXT_FIELDS:
                steps[field] = [world.phrases.index(stored.texts[index]) for index in steps[field]]
            yield Shard(np.stack([draw(from_records(Scene, s)) for s in states["state"]["scene"]]), steps, states)
    say(f"Left out {left_out} of people's {len(episodes)} episodes for involving a held-out object, and any failures.")
