"""What the readers of users' datasets share: which observations the agent gets, and storing the episodes."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .demonstrations import Demonstrations, write_demonstration_shard
from .episodes import Demonstration, Recorder
from .errors import InputError
from .files import read_document, write_document
from .observations import Camera, Observed, thumbnail
from .selection import Selection
from .spaces import Field
from .stretches import stretches_of

OPENINGS = 64  # episodes whose first frames make the thumbnail
SHARD_BYTES = 2**26
KEYS = "episodes.json"
ROWS_PER_READ = 64

Role = Literal["camera", "text", "state", "unusable", "needless"]


class Parts(NamedTuple):
    """Of an observation, by name."""

    cameras: tuple[str, ...]
    text: str
    states: tuple[str, ...]
    left_out: tuple[str, ...]


class Recording(NamedTuple):
    number: int  # of the episode, in its dataset
    episode: Demonstration
    frame_indices: np.ndarray | None = None  # by which captions name its steps, if the dataset has such
    by_policy: np.ndarray | None = None  # the steps in which a policy acted, if a person made the others
    key: Callable[[], str | None] = lambda: None  # a fingerprint of its recorded images, for which none is decoded


class Dataset(Protocol):
    name: str
    steps: int
    numbers: list[int]
    """Of all its episodes."""
    chosen: list[int]
    fields: list[Field]
    action_names: list[str]
    """What it calls each of those, if it has names of its own."""
    parts: Parts
    height: int | None
    fps: float | None

    def files(self) -> Sequence[Path]:
        """Those that hold the chosen episodes."""

    def episodes(self) -> Iterator[Recording]:
        """The chosen ones that have any steps."""

    def pictures(self, number: int, place: int) -> list[np.ndarray]:
        """What each camera recorded in one step of an episode."""

    def notes(self) -> Iterator[tuple[str, str]]:
        """The name and the text of all that it says about the chosen episodes, which may be more than learners read."""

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


class _Earlier(NamedTuple):
    """An episode that another import holds."""

    data: Demonstrations
    rows: range

    def frames(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self.rows), ROWS_PER_READ):
            yield from self.data.frames.take(self.rows[start : start + ROWS_PER_READ])

    def cameras(self) -> tuple[Camera, ...]:
        stored = self.data.steps.details["observed"]["cameras"]
        return tuple(Camera(each["name"], tuple(each["recorded"]), tuple(each["scaled"])) for each in stored)


def _by_key(imports: Sequence[Demonstrations]) -> dict[str | None, _Earlier]:
    return {
        key: _Earlier(data, rows)
        for data in reversed(imports)
        if (data.folder / KEYS).exists()
        for key, rows in zip(read_document(data.folder / KEYS, "keys")["keys"], data.episodes().values(), strict=True)
        if key
    }


def _stored(recorder: Recorder, recording: Recording, same: _Earlier | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each step's frame and row."""
    try:
        steps = recorder.steps(recording.episode, len(recording.episode.instructions))
        if same and recorder.cameras in ((), same.cameras()):
            recorder.cameras, frames = same.cameras(), same.frames()
        else:
            frames = recorder.each_frame(recording.episode.images)
        yield from zip(frames, steps, strict=True)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        way_on = "Mend it, or choose the others with --episodes"
        raise InputError(f"Episode {recording.number}: {error}. {way_on}.") from None


def import_dataset(
    dataset: Dataset,
    folder: Path,
    report: Callable[[str], object],
    advance: Callable[[int], object],
    earlier: Sequence[Demonstrations] = (),
) -> None:
    """Holds one shard of scaled frames in memory at a time. `advance` hears of each step.

    An episode that an `earlier` import of the same cameras holds is not decoded again. Its shard also ends where it
    did, so that what was stored for that shard stays valid.
    """
    known, keys = _by_key(earlier), list[str | None]()
    recorder, parts, shards = Recorder(dataset.fields, height=dataset.height), dataset.parts, 0
    numbers, first_frames, pending = list[int](), list[np.ndarray](), list[Any]()
    frame_indices, by_policy = dict[int, Any](), list[np.ndarray]()

    def flush(beyond: float) -> None:
        nonlocal shards
        if pending and len(pending) * pending[0][0].nbytes > beyond:
            write_demonstration_shard(folder, shards, *map(np.array, zip(*pending, strict=True)))
            shards += 1
            pending.clear()

    for recording in dataset.episodes():
        keys.append(recording.key())
        for frame, step in _stored(recorder, recording, same := known.get(keys[-1])):
            pending.append((frame, step))
            first_frames += [frame] * bool(step["first"] and len(first_frames) < OPENINGS)
            flush(2 * SHARD_BYTES)  # within a long episode
            advance(1)
        flush(0 if same and same.rows.stop in same.data.frames.starts else SHARD_BYTES)
        numbers.append(recording.number)
        by_policy += [] if recording.by_policy is None else [recording.by_policy]
        if (indices := recording.frame_indices) is not None and indices[-1] != len(indices) - 1:
            frame_indices[recording.number] = stretches_of(indices)
    if not numbers:
        raise InputError("The dataset holds no steps.")
    flush(0)
    details: dict[str, Any] = {"frame_indices": frame_indices} if frame_indices else {}
    details |= {"action_names": dataset.action_names} if dataset.action_names else {}
    if (flags := np.concatenate([np.zeros(0, bool), *by_policy])).any():
        if flags.all():
            raise InputError(
                "The column `intervention` is false in every step, so a policy made them all. "
                "To learn from them all the same, name that column with --leave-out."
            )
        details["by_policy"] = stretches_of(np.flatnonzero(flags))
        report(f"A policy made {flags.sum():,} of {len(flags):,} steps. The agent imitates only the interventions.")
    if reused := sum(key in known for key in keys):
        report(f"{reused:,} of {len(keys):,} episodes had been imported before, and were not decoded again.")
    write_document(folder / KEYS, {"keys": keys})
    opening = thumbnail(np.stack(first_frames))
    observed = replace(dataset.observed(first_frames[0]), text=parts.text, left_out=parts.left_out, opening=opening)
    others, is_part = sorted(set(dataset.numbers) - set(numbers)), len(dataset.chosen) < len(dataset.numbers)
    recorder.seal(folder, shards, observed, report, episodes=numbers, other_episodes=others, is_part=is_part, **details)
    sizes = [f"{each.name} at {each.scaled[0]}×{each.scaled[1]}" for each in recorder.cameras]
    actions = dict.fromkeys(re.sub(r"\.\d+$", "", field.name) for field in dataset.fields)
    report(
        f"Imported {len(numbers):,} episodes. The agent gets {', '.join([*sizes, *parts.states, parts.text])}, "
        f"and gives {', '.join(actions)}."
    )
