"""Stores a domain's demonstrations. Beside them goes a table of their scenes, which no learner reads."""

import copy
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields

from ...data.demonstrations import (
    FRAMES,
    STEPS,
    has_demonstrations,
    seal_demonstrations,
    step_dtype,
    write_demonstration_shard,
)
from ...data.errors import InputError, damage_is_mended_by_deleting
from ...data.files import read_document, write_document
from ...data.shards import shard_path, write_shard
from ...data.spaces import MAX_CHOICES
from ...data.table import Table, is_sealed, seal_table
from ...envs.domain import Demonstration, Domain, Request, Split
from ..config.schema import DemonstrationConfig
from ..runtime import hosts
from ..runtime.progress import progress

SCENES, TEXTS = "states", "texts.json"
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


class Collection:
    """Writes a folder of demonstrations shard by shard, numbering texts as they come."""

    def __init__(self, domain: Domain, folder: Path) -> None:
        self._domain, self._folder = domain, folder
        self._low, self._high = np.array(list(domain.actions.values())).T
        if (self._high - self._low).max() >= MAX_CHOICES:
            raise InputError(f"A field of an action may have at most {MAX_CHOICES} choices.")
        with damage_is_mended_by_deleting(folder):
            known = domain.phrases() or (
                read_document(folder / TEXTS, "texts")["texts"] if self._has_shards() else [""]
            )
        self._texts = {text: index for index, text in enumerate(known)}

    def _has_shards(self) -> bool:
        return any((self._folder / STEPS).glob("*.npy"))

    def _numbered(self, texts: Sequence[str]) -> list[int]:
        return [self._texts.setdefault(text, len(self._texts)) for text in texts]

    def _choices(self, actions: object, count: int) -> np.ndarray:
        values = np.asarray(actions).reshape(count, len(self._low))
        if not ((values >= self._low) & (values <= self._high) & (values % 1 == 0)).all():
            raise ValueError(f"its actions must be whole numbers within {dict(self._domain.actions)}")
        return values - self._low

    def _steps(self, episode: Demonstration) -> np.ndarray:
        count, image = len(episode.images), np.asarray(episode.images[0])
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise ValueError(f"an image must be uint8 [height, width, 3], and is {image.dtype} {list(image.shape)}")
        speech = [""] * count if episode.speech is None else episode.speech
        if isinstance(episode.instructions, str) or {len(episode.instructions), len(episode.scenes), len(speech)} != {
            count
        }:
            raise ValueError(f"each of its {count} images needs an instruction and a scene, and speech if it has any")
        executed = episode.actions if episode.executed_actions is None else episode.executed_actions
        steps = np.zeros(count, step_dtype(len(self._low)))
        steps["first"][0], steps["reward"] = True, episode.rewards
        if not np.isfinite(steps["reward"]).all():
            raise ValueError("a reward is not a finite number")
        steps["text"], steps["speech"] = self._numbered(episode.instructions), self._numbered(speech)
        steps["executed_speech"] = self._numbered(
            speech if episode.executed_speech is None else episode.executed_speech
        )
        steps["movement"], steps["executed_movement"] = (
            self._choices(episode.actions, count),
            self._choices(executed, count),
        )
        return steps

    def write(self, shard: int, episodes: Sequence[Demonstration]) -> None:
        name = type(self._domain).__name__
        try:
            steps = np.concatenate([self._steps(episode) for episode in episodes])
            frames = np.concatenate([episode.images for episode in episodes])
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
            write_document(self._folder / TEXTS, {"texts": list(self._texts)})
        elif len(self._texts) > len(self._domain.phrases()):
            raise InputError(
                f"A demonstration of {name} has the text {list(self._texts)[-1]!r}, which `phrases` lacks."
            )
        write_shard(self._folder / SCENES, shard, scenes)
        write_demonstration_shard(self._folder, shard, frames, steps)

    def seal(self, shards: int) -> None:
        seal_table(self._folder / SCENES, shards, **self._domain.notes())
        seal_demonstrations(self._folder, shards, list(self._texts), self._domain.actions)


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
