"""A user's table of captions, matched with the frames of demonstrations."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .captions.rows import read_rows
from .demonstrations import Demonstrations
from .errors import InputError
from .frame_captions import FrameCaption, checksums
from .typed_captions import FrameFinder, is_typed, with_places
from .vocabulary import split_words

Row = Mapping[str, Any]


def _column(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def _named(row: Row) -> dict[str, Any]:
    """With LeRobot's names as ours."""
    named = {_column(name): value for name, value in row.items()}
    if "episode_index" in named and "episode" not in named and named.keys() & {"frame_index", "step"}:
        named["episode"] = named.pop("episode_index")
    if "frame_index" in named and "episode" in named and "step" not in named:
        named["step"] = named.pop("frame_index")
    return named


def _whole_number(row: Row, name: str) -> int:
    if not re.fullmatch(r"\d+(\.0+)?", text := str(row.get(name, "")).strip()):
        raise InputError(f"its {name} must be a whole number, counting from 0, and is {text!r}")
    return int(text.partition(".")[0])


def _frame_of(row: Row, data: Demonstrations, episodes: Mapping[int, range]) -> int | None:
    """None for a frame of an episode that was not taken."""
    if row.get("frame") not in (None, "") and "episode" not in row:
        if (frame := _whole_number(row, "frame")) >= len(data):
            raise InputError(f"there is no frame {frame}: the demonstrations have {len(data):,}, counting from 0")
        return frame
    if not {"episode", "step"} <= row.keys():
        raise InputError(f"it has {', '.join(row)}, and needs either `episode` and `step`, or `frame` alone")
    episode, step = _whole_number(row, "episode"), _whole_number(row, "step")
    if episode not in episodes:
        raise InputError(f"there is no episode {episode}: the demonstrations have {len(episodes):,}, counting from 0")
    if not (rows := episodes[episode]):
        return None
    if step in (indices := data.frame_indices(episode, len(rows))):
        return rows[np.searchsorted(indices, step)]
    if indices[-1] != len(rows) - 1:
        raise InputError(f"no row of episode {episode} has the frame_index {step}. Remove this caption")
    raise InputError(
        f"episode {episode} has {len(rows)} steps, counting from 0. No action follows its last observation"
    )


def _check_frame_is_alone(path: Path, rows: Sequence[Row], data: Demonstrations) -> None:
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


def read_captions_of_frames(
    path: Path, data: Demonstrations, encoding: str | None = None, report: Callable[[str], object] = lambda _: None
) -> list[FrameCaption]:
    """A table with a `caption` for an `episode` and `step`, or for a `frame`: a step among all end to end.

    `report` hears of typed captions whose episodes have been deleted from the dataset.
    """
    table = read_rows(path, encoding, lambda cells: len(cells) > 1 and "caption" in map(_column, cells))
    lines, rows = [line for line, _ in table], with_places([_named(row) for _, row in table], path.parent)
    _check_frame_is_alone(path, rows, data)
    episodes, finder, found, gone = (
        dict.fromkeys(data.other_episodes, range(0)) | data.episodes(),
        FrameFinder(data),
        [],
        [],
    )
    for line, row in zip(lines, rows, strict=True):
        try:
            stated = _whole_number(row, "checksum") if row.get("checksum") not in (None, "") else None
            frame, text = finder.find(row) if is_typed(row) else _frame_of(row, data, episodes), row.get("caption")
            if not (isinstance(text, str) and split_words(text)):
                raise InputError("it needs a `caption` with at least one word")
        except InputError as error:
            raise InputError(f"{path}:{line}: {error}.") from None
        if frame is not None:
            found.append((line, frame, None if is_typed(row) else stated, " ".join(text.split())))
        elif is_typed(row) and not finder.may_be_left_out(row):
            gone.append(line)
    captions = []
    for (line, frame, stated, text), actual in zip(found, checksums(data.frames, [f[1] for f in found]), strict=True):
        if stated not in (None, actual):
            raise _of_others(path, line)
        captions.append(FrameCaption(frame, actual, text))
    if len(gone) >= max(len(found), 1):
        raise _of_others(path, gone[0])
    if not found:
        raise InputError(f"{path} holds no captions{' of the chosen episodes' if rows else ''}.")
    if gone:
        report(f"{len(gone):,} captions, such as {path}:{gone[0]}, are of frames that the dataset no longer has.")
    return captions


def _of_others(path: Path, line: int) -> InputError:
    return InputError(f"{path}:{line}: this caption was written for a frame of other demonstrations.")
