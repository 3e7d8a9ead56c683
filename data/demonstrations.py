"""Demonstrations on disk: episodes end to end, as a table of frames and a table of steps."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .files import FORMAT
from .shards import shard_path, write_shard
from .stretches import numbers_in
from .table import CONTINUOUS_FORMAT, INDEXED_FORMAT, Table, is_sealed, seal_table

FRAMES, STEPS = "frames", "steps"
TEXT_FIELDS = ("text", "speech", "executed_speech")


def step_dtype(movement_fields: int, any_continuous: Any = False, state_size: int = 0) -> np.dtype:
    """One step. Texts are indices into the table's texts.

    A discrete movement counts up from its field's lowest. A continuous one and the state are in their own units.
    """
    movement = (np.float32 if any_continuous else np.uint8, (movement_fields,))
    return np.dtype(
        [
            ("first", bool),  # of its episode
            ("text", np.int32),  # what the demonstrator was told
            ("movement", movement),  # what the demonstrator chose, which is what a learner imitates
            ("speech", np.int32),
            ("executed_movement", movement),  # what was carried out, which differs where there was noise
            ("executed_speech", np.int32),
            ("reward", np.float32),
            *([("state", (np.float32, (state_size,)))] if state_size else []),
        ]
    )


def write_demonstration_shard(folder: Path, index: int, frames: np.ndarray, steps: np.ndarray) -> None:
    write_shard(folder / FRAMES, index, frames, packed=True)
    write_shard(folder / STEPS, index, steps)


def seal_demonstrations(
    folder: Path,
    shards: int,
    texts: Sequence[str],
    movement: Mapping[str, tuple[int, int]],
    ranges: Mapping[str, tuple[float, float]] | None = None,
    **details: Any,
) -> None:
    """Stores the texts that the steps use, and blanks the others. `ranges` are the spans of continuous fields."""
    seal_table(folder / FRAMES, shards)
    used: set[int] = set()
    for index in range(shards):
        steps = np.load(shard_path(folder / STEPS, index))
        used.update(*(np.unique(steps[field]).tolist() for field in TEXT_FIELDS))
    kept = [texts[index] if index in used else "" for index in range(max(used) + 1)]
    version = CONTINUOUS_FORMAT if ranges or details else FORMAT
    version = INDEXED_FORMAT if details.keys() & {"frame_indices", "by_policy"} else version
    details = {"texts": kept, "movement": dict(movement), "ranges": dict(ranges or {})} | details
    seal_table(folder / STEPS, shards, version, **details)


def has_demonstrations(folder: Path) -> bool:
    return is_sealed(folder / FRAMES) and is_sealed(folder / STEPS)


def find_demonstrations(folder: Path) -> Path:
    """`folder` is a run's folder, or its demonstrations."""
    for candidate in (folder, folder / "demonstrations"):
        if has_demonstrations(candidate):
            return candidate
    raise InputError(f"{folder} holds no demonstrations. `innerspeech reproduce` collects some.")


class Demonstrations:
    """All that a learner may read of a set of demonstrations: pixels, states, text and actions."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.frames, self.steps = Table(folder / FRAMES), Table(folder / STEPS)
        if len(self.frames) != len(self.steps):
            raise InputError(f"{folder} holds {len(self.frames)} frames for {len(self.steps)} steps.")
        self.texts: list[str] = self.steps.details["texts"]
        self.movement: dict[str, tuple[int, int]] = {
            name: (low, high) for name, (low, high) in self.steps.details["movement"].items()
        }
        self.ranges: dict[str, tuple[float, float]] = self.steps.details["ranges"]
        # The episodes of its dataset that an import did not take.
        self.other_episodes = set(
            self.steps.details.get("other_episodes", self.steps.details.get("empty_episodes", ()))
        )

    def __len__(self) -> int:
        return len(self.steps)

    def digest(self) -> str:
        return f"{self.frames.digest()}-{self.steps.digest()}"

    def starts(self) -> np.ndarray:
        """The first step of each episode."""
        return np.flatnonzero(np.concatenate([steps["first"] for steps in self.steps.shards()]))

    def episodes(self) -> dict[int, range]:
        """The rows of each episode, by its number in the dataset that it came from."""
        bounds, others = [*self.starts().tolist(), len(self)], self.other_episodes
        numbers = self.steps.details.get("episodes") or sorted(set(range(len(bounds) - 1 + len(others))) - set(others))
        return dict(zip(numbers, itertools.starmap(range, itertools.pairwise(bounds)), strict=True))

    def frame_indices(self, number: int, length: int) -> np.ndarray:
        """What the dataset calls each step of an episode. That is its place, unless rows were deleted."""
        return numbers_in(self.steps.details.get("frame_indices", {}).get(str(number), [(0, length)]))

    def rows_without(self, episodes: Collection[int]) -> np.ndarray:
        return numbers_in([(rows.start, rows.stop) for n, rows in self.episodes().items() if n not in episodes])

    def imitated(self, held_back: Collection[int] = ()) -> np.ndarray:
        """The rows whose actions an agent learns: neither in those episodes, nor made by a policy."""
        rows = self.rows_without(held_back)
        return rows[~np.isin(rows, numbers_in(self.steps.details.get("by_policy", ())))]

    def breaks(self) -> np.ndarray:
        """The rows that no chunk runs into: where an episode begins, or a policy takes over or hands back."""
        turns = np.array(self.steps.details.get("by_policy", ()), int)
        return np.union1d(self.starts(), turns[turns < len(self)])

    def targets(self, movement: np.ndarray) -> np.ndarray:
        """`[..., field]`: choices that count up from zero, and continuous numbers in their own units."""
        if not self.ranges:
            return movement.astype(np.int32)
        lowest = [0 if name in self.ranges else low for name, (low, _) in self.movement.items()]
        return (self.actions(movement) - lowest).astype(np.float32)

    def extremes(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value of each continuous field. The `ranges` of format 3 left out rare ones."""
        shards = (self.actions(steps["movement"]) for steps in self.steps.shards()) if self.ranges else ()
        ends = np.array([(values.min(axis=0), values.max(axis=0)) for values in shards])
        return {
            name: (float(ends[..., index].min()), float(ends[..., index].max()))
            for index, name in enumerate(self.movement)
            if name in self.ranges
        }

    def actions(self, movement: np.ndarray) -> np.ndarray:
        """`[..., field]`, in the environment's own units."""
        values = movement.astype(float)
        for index, (name, bounds) in enumerate(self.movement.items()):
            if name not in self.ranges:
                values[..., index] += bounds[0]
            elif movement.dtype.kind != "f":  # format 2 stored the nearest bin
                values[..., index] = np.interp(movement[..., index], bounds, self.ranges[name])
        return values

    def texts_in(self, field: str) -> list[str]:
        """The distinct texts of one of TEXT_FIELDS."""
        used = set().union(*(np.unique(steps[field]).tolist() for steps in self.steps.shards()))
        return [self.texts[index] for index in sorted(used)]
