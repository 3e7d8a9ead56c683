"""What the readers of users' datasets share: which observations the agent gets, and storing the episodes."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .demonstrations import write_demonstration_shard
from .episodes import Demonstration, Recorder
from .errors import InputError
from .observations import Observed, thumbnail
from .selection import Selection
from .spaces import Field

OPENINGS = 64  # episodes whose first frames make the thumbnail
SHARD_BYTES = 2**26

Role = Literal["camera", "text", "state", "unusable", "needless"]


class Parts(NamedTuple):
    """Of an observation, by name."""

    cameras: tuple[str, ...]
    text: str
    states: tuple[str, ...]
    left_out: tuple[str, ...]


class Dataset(Protocol):
    name: str
    steps: int
    numbers: list[int]
    """Of all its episodes."""
    chosen: list[int]
    fields: list[Field]
    parts: Parts
    height: int | None
    fps: float | None

    def files(self) -> Sequence[Path]:
        """Those that hold the chosen episodes."""

    def episodes(self) -> Iterator[tuple[int, Demonstration]]:
        """The chosen ones that have any steps, each with its number."""

    def observed(self, first_frame: np.ndarray) -> Observed:
        """What only its format knows of how the observations were made."""


def _named(roles: Mapping[str, Role], role: Role, wanted: str | None, what: str) -> tuple[str, ...]:
    found = tuple(name for name, own in roles.items() if own == role and wanted in (None, name))
    if not found:
        raise InputError(
            f"No observation{f' named {wanted}' if wanted else ''} is {what}. The agent could get: {', '.join(roles)}."
        )
    return found


def chosen_parts(roles: Mapping[str, Role], selection: Selection) -> Parts:
    """Nothing that might matter is left out unless the user says so."""
    if unknown := [name for name in selection.leave_out if name not in roles]:
        raise InputError(f"--leave-out has {unknown[0]}, and the observations are: {', '.join(roles)}.")
    kept = {name: role for name, role in roles.items() if name not in selection.leave_out}
    cameras = _named(kept, "camera", selection.image_key, "an image (uint8, height × width × 3)")
    texts = _named(kept, "text", selection.text_key, "an instruction (Text)")
    if len(texts) > 1:
        raise InputError(f"Several observations are texts: choose with --text-key from {', '.join(texts)}.")
    states = tuple(name for name, role in kept.items() if role == "state")
    if unusable := [name for name, role in kept.items() if role == "unusable"]:
        raise InputError(
            "The agent takes RGB images, vectors and one instruction. "
            f"It would get {', '.join([*cameras, *states, *texts])}, and would not see {', '.join(unusable)}. "
            f"If the task can be done without, give --leave-out {shlex.join([*selection.leave_out, *unusable])}."
        )
    return Parts(cameras, texts[0], states, tuple(name for name in roles if name not in (*cameras, *texts, *states)))


def chosen_episodes(numbers: Sequence[int], selection: Selection) -> list[int]:
    if not numbers:
        raise InputError("The dataset holds no episodes.")
    if absent := set(selection.episodes) - set(numbers):
        raise InputError(f"--episodes has {min(absent)}, and the dataset's go from {min(numbers)} to {max(numbers)}.")
    return sorted(set(selection.episodes) or numbers)


def import_dataset(
    dataset: Dataset, folder: Path, report: Callable[[str], object], advance: Callable[[int], object]
) -> None:
    """Holds one shard of scaled frames in memory at a time. `advance` hears of each episode's steps."""
    recorder, parts, shards = Recorder(dataset.fields, height=dataset.height), dataset.parts, 0
    numbers, first_frames, pending = list[int](), list[np.ndarray](), list[Any]()

    def flush() -> None:
        nonlocal shards
        write_demonstration_shard(folder, shards, *map(np.concatenate, zip(*pending, strict=True)))
        shards += 1
        pending.clear()

    for number, episode in dataset.episodes():
        try:
            frames, steps = recorder.rows(episode)
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"Episode {number}: {error}. Mend it, or choose the others with --episodes.") from None
        numbers.append(number)
        pending.append((frames, steps))
        first_frames += [frames[0].copy()] * (len(first_frames) < OPENINGS)
        advance(len(steps))
        if sum(frames.nbytes for frames, _ in pending) > SHARD_BYTES:
            flush()
    if not numbers:
        raise InputError("The dataset holds no steps.")
    if pending:
        flush()
    opening = thumbnail(np.stack(first_frames))
    observed = replace(dataset.observed(first_frames[0]), text=parts.text, left_out=parts.left_out, opening=opening)
    others, is_part = sorted(set(dataset.numbers) - set(numbers)), len(dataset.chosen) < len(dataset.numbers)
    recorder.seal(folder, shards, observed, report, episodes=numbers, other_episodes=others, is_part=is_part)
    sizes = [f"{each.name} at {each.scaled[0]}×{each.scaled[1]}" for each in recorder.cameras]
    report(f"Imported {len(numbers):,} episodes. The agent gets {', '.join([*sizes, *parts.states, parts.text])}.")
