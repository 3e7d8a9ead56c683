"""Captions of demonstration frames. Each names its frame by row and by checksum."""

import itertools
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .captions.rows import read_rows
from .demonstrations import Demonstrations
from .errors import InputError
from .files import read_document, write_document
from .table import Table
from .vocabulary import split_words

FILE = "captions.json"
CHUNK = 1000
LEROBOT_COLUMNS = {"episode_index": "episode", "frame_index": "step"}


class FrameCaption(NamedTuple):
    frame: int
    checksum: int
    text: str


def checksum(image: np.ndarray) -> int:
    return zlib.crc32(image.tobytes())


def checksums(frames: Table, rows: Sequence[int]) -> list[int]:
    return [checksum(image) for at in range(0, len(rows), CHUNK) for image in frames.take(rows[at : at + CHUNK])]


def write_frame_captions(folder: Path, captions: Sequence[FrameCaption], source: str) -> None:
    write_document(folder / FILE, {"source": source, "captions": [caption._asdict() for caption in captions]})


def read_frame_captions(folder: Path) -> list[FrameCaption]:
    try:
        return [FrameCaption(**row) for row in read_document(folder / FILE, "captions")["captions"]]
    except TypeError:
        raise InputError(f"{folder / FILE} is damaged: each caption needs a frame, a checksum and a text.") from None


def _whole_number(row: Mapping[str, Any], name: str) -> int:
    if not re.fullmatch(r"\d+(\.0+)?", text := str(row.get(name, "")).strip()):
        raise InputError(f"its {name} must be a whole number, counting from 0, and is {text!r}")
    return int(text.partition(".")[0])


def _episodes_of(data: Demonstrations) -> dict[int, range]:
    """The frames of each episode, by its number in the dataset. One that the import did not take has none."""
    details, stretches = (
        data.steps.details,
        list(itertools.starmap(range, itertools.pairwise([*data.starts(), len(data)]))),
    )
    others = details.get("other_episodes", details.get("empty_episodes", ()))
    numbers = details.get("episodes") or sorted(set(range(len(stretches) + len(others))) - set(others))
    return dict(zip(numbers, stretches, strict=True)) | dict.fromkeys(others, range(0))


def _frame_of(row: Mapping[str, Any], episodes: Mapping[int, range], frames: int) -> int | None:
    """None for a frame of an episode that was not taken."""
    if row.get("frame") not in (None, "") and "episode" not in row:
        if (frame := _whole_number(row, "frame")) >= frames:
            raise InputError(f"there is no frame {frame}: the demonstrations have {frames:,}, counting from 0")
        return frame
    if not {"episode", "step"} <= row.keys():
        raise InputError(f"it has {', '.join(row)}, and needs either `episode` and `step`, or `frame` alone")
    episode, step = _whole_number(row, "episode"), _whole_number(row, "step")
    if episode not in episodes:
        raise InputError(f"there is no episode {episode}: the demonstrations have {len(episodes):,}, counting from 0")
    if step >= (steps := len(episodes[episode])) > 0:
        raise InputError(
            f"episode {episode} has {steps} steps, counting from 0. No action follows its last observation"
        )
    return int(episodes[episode][step]) if steps else None


def _check_frame_is_alone(path: Path, rows: Sequence[Mapping[str, Any]], data: Demonstrations) -> None:
    """Refuses a `frame` that may count within the episode that another column names. A checksum leaves no doubt."""
    rows = [row for row in rows if "frame" in row and "episode" not in row and row.get("checksum") in (None, "")]
    if rows and data.steps.details.get("is_part"):
        raise InputError(
            f"{path} has `frame`, which counts through all episodes, and --episodes takes only some. "
            "Name each frame by `episode` and `step`."
        )
    starts = [*data.starts().tolist(), len(data)]
    frames = [re.match(r"\d*", str(row["frame"]).strip()) for row in rows]
    longest = np.diff(starts).max()
    are_small = len(starts) > 2 and all(int(frame[0] or 0) <= longest for frame in frames if frame)
    for name in dict.fromkeys(name for row in rows for name in row if name not in ("frame", "caption", "checksum")):
        if are_small or re.search(r"(?<![a-z])ep|traj|demo|video|clip|rollout", name):
            raise InputError(
                f"{path} has the column {name!r} beside `frame`, which counts through all episodes. If your frames "
                f"count within an episode, name the two columns `episode` and `step`. Otherwise remove {name!r}."
            )


def read_captions_of_frames(path: Path, data: Demonstrations, encoding: str | None = None) -> list[FrameCaption]:
    """A user's table, with a `caption` for an `episode` and `step`, or for a `frame`: a step among all end to end."""
    episodes, found = _episodes_of(data), []
    rows = [(line, {str(k).strip().lower(): v for k, v in row.items()}) for line, row in read_rows(path, encoding)]
    for _, row in rows:
        if LEROBOT_COLUMNS.keys() <= row.keys() and row.keys().isdisjoint(LEROBOT_COLUMNS.values()):
            row |= {ours: row.pop(theirs) for theirs, ours in LEROBOT_COLUMNS.items()}
    _check_frame_is_alone(path, [row for _, row in rows], data)
    for line, row in rows:
        try:
            frame, text = _frame_of(row, episodes, len(data)), row.get("caption")
            if not (isinstance(text, str) and split_words(text)):
                raise InputError("it needs a `caption` with at least one word")
            stated = _whole_number(row, "checksum") if row.get("checksum") not in (None, "") else None
        except InputError as error:
            raise InputError(f"{path}:{line}: {error}.") from None
        if frame is not None:
            found.append((line, frame, stated, " ".join(text.split())))
    if not found:
        raise InputError(f"{path} holds no captions{' of the chosen episodes' if rows else ''}.")
    captions = []
    for (line, frame, stated, text), actual in zip(found, checksums(data.frames, [f[1] for f in found]), strict=True):
        if stated not in (None, actual):
            raise InputError(f"{path}:{line}: this caption was written for a frame of other demonstrations.")
        captions.append(FrameCaption(frame, actual, text))
    return captions
