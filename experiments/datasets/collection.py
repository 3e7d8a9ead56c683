"""Stores a domain's demonstrations. Beside them goes a table of their scenes, which no learner reads."""

import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields

from ...data.demonstrations import FRAMES, STEPS, has_demonstrations, write_demonstration_shard
from ...data.episodes import Demonstration, Recorder
from ...data.errors import InputError, advise_deleting_if_damaged
from ...data.files import read_document, write_document
from ...data.observations import Camera, Observed
from ...data.shards import shard_path, write_shard
from ...data.spaces import MAX_CHOICES, Field
from ...data.table import Table, is_sealed, seal_table
from ...envs.domain import Domain, Request, Split
from ..config.schema import DemonstrationConfig
from ..config.settings import to_json, validated
from ..runtime import hosts
from ..runtime.progress import progress, say

SCENES, TEXTS, SENSES = "states", "texts.json", "senses.json"
LEAST_CHANGES = 10


def scenes_of(folder: Path) -> Table:
    return Table(folder / SCENES)


def _copied(episode: Demonstration) -> Demonstration:
    """A renderer may draw the next episode into the same arrays."""
    return Demonstration._make(
        copy.copy(part) if isinstance(part, np.ndarray) else copy.deepcopy(part) for part in episode
    )


def _check_redrawn(frames: np.ndarray, scenes: np.ndarray, first: np.ndarray) -> None:
    """Frames that never change while their scenes do, within episodes or between them, were drawn into one array."""
    changes = (scenes[1:] != scenes[:-1]).reshape(len(first) - 1, -1).any(axis=1) if len(first) > 1 else first[1:]
    for steps in (np.flatnonzero(changes & (first[1:] == between)) for between in (False, True)):
        if len(steps) >= LEAST_CHANGES and all(np.array_equal(frames[step], frames[step + 1]) for step in steps):
            raise ValueError(
                "it has the same frame where its scenes differ. If it draws into one array, copy each frame"
            )


def fields_of(domain: Domain) -> list[Field]:
    if unknown := set(domain.continuous) - set(domain.actions):
        raise InputError(f"{type(domain).__name__}.continuous has {min(unknown)!r}, which `actions` lacks.")
    fields = [Field(name, (name,), 0, *bounds, name in domain.continuous) for name, bounds in domain.actions.items()]
    if any(field.high - field.low >= MAX_CHOICES for field in fields if not field.continuous):
        raise InputError(f"A field of an action may have at most {MAX_CHOICES} choices.")
    return fields


class Collection:
    """Writes a folder of demonstrations shard by shard. It keeps what a later process needs to go on."""

    def __init__(self, domain: Domain, folder: Path) -> None:
        self._domain, self._folder = domain, folder
        with advise_deleting_if_damaged(folder):
            known = domain.phrases() or (
                read_document(folder / TEXTS, "texts")["texts"] if self._has_shards() else [""]
            )
        self._recorder = Recorder(fields_of(domain), known)

    def _has_shards(self) -> bool:
        return any((self._folder / STEPS).glob("*.npy"))

    def write(self, shard: int, episodes: Sequence[Demonstration]) -> None:
        name, recorder = type(self._domain).__name__, self._recorder
        try:
            rows = list(map(recorder.rows, episodes))
            if any(len(episode.scenes) != len(own) for episode, (own, _) in zip(episodes, rows, strict=True)):
                raise ValueError("each of its images needs an instruction and a scene")
            frames, steps = map(np.concatenate, zip(*rows, strict=True))
            # Without a dtype, NumPy works out a common one for every pair of nested records.
            dtype = np.asarray(episodes[0].scenes).dtype
            scenes = np.concatenate([e.scenes for e in episodes], dtype=repack_fields(dtype) if dtype.names else None)
            if len(episodes) > 1:  # in one alone, a person may just stand still
                _check_redrawn(frames, scenes, steps["first"])
        except (ValueError, IndexError, TypeError) as error:
            raise InputError(f"A demonstration of {name} cannot be stored: {error}.") from None
        if scenes.dtype.hasobject:
            raise InputError(f"The scenes of {name} must be numbers or NumPy records, and not Python objects.")
        if not self._domain.phrases():
            write_document(self._folder / TEXTS, {"texts": list(recorder.texts)})
        elif len(recorder.texts) > len(self._domain.phrases()):
            raise InputError(
                f"A demonstration of {name} has the text {list(recorder.texts)[-1]!r}, which `phrases` lacks."
            )
        if not shard and (isinstance(episodes[0].images, Mapping) or recorder.state_sizes or self._domain.fps):
            write_document(
                self._folder / SENSES, to_json({"cameras": recorder.cameras, "states": recorder.state_sizes})
            )
        write_shard(self._folder / SCENES, shard, scenes)
        write_demonstration_shard(self._folder, shard, frames, steps)

    def seal(self, shards: int) -> None:
        seal_table(self._folder / SCENES, shards, **self._domain.notes())
        recorder, observed = self._recorder, None
        if (path := self._folder / SENSES).exists():
            with advise_deleting_if_damaged(self._folder):
                senses = read_document(path, "cameras", "states")
                recorder.cameras, recorder.state_sizes = (
                    validated(tuple[Camera, ...], senses["cameras"]),
                    senses["states"],
                )
            observed = Observed(fps=self._domain.fps)
        recorder.seal(self._folder, shards, observed, say)


def collect(
    domain: Domain,
    config: DemonstrationConfig,
    seed: int,
    folder: Path,
    *,
    split: Split = "training",
    extra: Iterable[Demonstration] = (),
) -> None:
    """Writes the shards that are missing, and then one for each `extra` episode."""
    if not hosts.on_any(not (has_demonstrations(folder) and is_sealed(folder / SCENES))):
        return
    size, collection = config.episodes_per_shard, Collection(domain, folder)
    shards = -(-config.episodes // size)
    # Hosts can take turns only if they number the texts alike.
    mine = hosts.my_turns(shards) if domain.phrases() else range(shards if hosts.is_leader() else 0)
    missing = {
        shard: range(shard * size, min((shard + 1) * size, config.episodes))
        for shard in mine
        if not all(shard_path(folder / table, shard).exists() for table in (SCENES, FRAMES, STEPS))
    }
    numbers = [number for own in missing.values() for number in own]
    request = Request(tuple(config.held_out), seed, split, config.noise, config.step_limit)
    episodes = iter(domain.demonstrate(request, numbers))
    with progress(f"Collecting {folder.name}", len(numbers)) as advance:
        for shard, own in missing.items():
            ended = []
            for episode in itertools.islice(episodes, len(own)):
                ended.append(_copied(episode))
                advance(1)
            if len(ended) < len(own):
                raise InputError(f"{type(domain).__name__}.demonstrate must give one episode for each of its numbers.")
            collection.write(shard, ended)

    def finish() -> None:
        count = shards
        for episode in extra:
            collection.write(count, [episode])
            count += 1
        collection.seal(count)

    hosts.on_leader(finish)
