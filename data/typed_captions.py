"""How a caption from `label` finds its frame again, after the dataset has been imported otherwise or pruned."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .demonstrations import Demonstrations, has_demonstrations
from .frame_captions import checksums

Row = Mapping[str, Any]


def is_typed(row: Row) -> bool:
    return bool(row.get("submission")) and all(type(row.get(name)) is int for name in ("frame", "checksum"))


class FrameFinder:
    """An episode is known by a checksum of its actions, which no choice of cameras or of their size changes."""

    def __init__(self, data: Demonstrations) -> None:
        self._data = data

    @cached_property
    def _episodes(self) -> dict[int, range]:
        return self._data.episodes()

    @property
    def _count(self) -> int:
        """Of the dataset's episodes. If it has fallen, they may have been numbered anew."""
        return len(self._episodes) + len(self._data.other_episodes)

    @cached_property
    def _view(self) -> str:
        names = [each["name"] for each in (self._data.steps.details.get("observed") or {}).get("cameras", ())]
        return " ".join([*names, "x".join(map(str, self._data.frames.row_shape[1::-1]))])

    def _mark(self, rows: range) -> int:
        return zlib.crc32(np.float32(self._data.actions(self._data.steps.take(rows)["movement"])).tobytes())

    @cached_property
    def _by_mark(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for number, rows in self._episodes.items():
            found[self._mark(rows)].append(number)
        return found

    @cached_property
    def _by_checksum(self) -> dict[int, int]:
        return {sum_: row for row, sum_ in enumerate(checksums(self._data.frames, range(len(self._data))))}

    def place(self, frame: int) -> dict[str, Any]:
        """What to store beside a caption of this row."""
        number, rows = next((number, rows) for number, rows in self._episodes.items() if frame in rows)
        step = int(self._data.frame_indices(number, len(rows))[frame - rows.start])
        known_by = {"of_episodes": self._count, "actions_checksum": self._mark(rows), "view": self._view}
        return {"episode": number, "step": step, **known_by}

    def _shows(self, frame: int, row: Row) -> bool:
        return 0 <= frame < len(self._data) and checksums(self._data.frames, [frame]) == [row["checksum"]]

    def find(self, row: Row) -> int | None:
        """Where the caption's pixels can be compared, they decide. Otherwise its episode must be beyond doubt."""
        if "actions_checksum" not in row:
            return row["frame"] if self._shows(row["frame"], row) else self._by_checksum.get(row["checksum"])
        frames = {
            number: self._episodes[number][np.searchsorted(indices, row["step"])]
            for number in self._by_mark.get(row["actions_checksum"], ())
            if row["step"] in (indices := self._data.frame_indices(number, len(self._episodes[number])))
        }
        if row["view"] == self._view:
            frames = {number: frame for number, frame in frames.items() if self._shows(frame, row)}
            if frames or self.may_be_left_out(row):
                return frames.get(row["episode"], next(iter(frames.values()), None))
            return self._by_checksum.get(row["checksum"])  # other rows of its episode may have been deleted
        if len(frames) == 1 and self._data.ranges and not self.may_be_left_out(row):  # such actions never repeat
            return next(iter(frames.values()))
        return frames.get(row["episode"]) if self._count >= row["of_episodes"] else None

    def may_be_left_out(self, row: Row) -> bool:
        """Whether a caption that found no frame may be of an episode that --episodes did not take."""
        others = self._data.other_episodes
        return row["episode"] in others if "episode" in row else bool(others)


def with_places(rows: Sequence[Row], folder: Path) -> list[Row]:
    """Format 3's `label` stored only a row of the import that it made in its `folder`. That tells the rest."""
    if not (
        any(is_typed(row) and "episode" not in row for row in rows) and has_demonstrations(folder / "demonstrations")
    ):
        return list(rows)
    finder = FrameFinder(Demonstrations(folder / "demonstrations"))
    frames = [finder.find(row) if is_typed(row) and "episode" not in row else None for row in rows]
    return [row if frame is None else {**row, **finder.place(frame)} for row, frame in zip(rows, frames, strict=True)]
