"""A dataset's episodes."""

import hashlib
import io
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..episodes import Demonstration
from ..errors import InputError
from ..importing import Recording, chosen_episodes
from ..limits import MOST_RECORDED_PIXELS
from ..observations import Observed
from ..selection import Selection
from ..spaces import MAX_CHOICES, MAX_FIELDS, Field
from ..videos import decoded, packets_of
from .features import ACTION, REWARD, action_names, columns_of, is_numeric, size_of
from .files import check_fetched, column_names, episode_tables, inside, numbers, reading, texts_in
from .meta import INFO, Meta

NAME = "LeRobot"  # in place of an id, which a folder lacks
HEIGHT = 96
LISTED = 20  # episodes that a message may name


class LerobotDataset:
    """A `Dataset`. Every file that the chosen episodes need is known to be there once it has opened."""

    height: int | None
    fps: Any

    def __init__(self, folder: str, selection: Selection = Selection()) -> None:
        self._meta = meta = Meta(folder)
        self.name, self.height, self.fps, self._left_out = (
            NAME,
            selection.height or HEIGHT,
            meta.fps,
            selection.leave_out,
        )
        with reading(meta.root / INFO):
            self._columns = columns_of(meta.features, selection, meta.remark_names() if selection.leave_out else ())
            self.parts = self._columns.parts
            self._filmed = [name for name in self.parts.cameras if meta.features[name]["dtype"] == "video"]
        for name in self.parts.cameras:
            inside(meta.root, name)
        listed = meta.episodes(self._filmed)
        self.numbers, self._tasks = list(listed), meta.numbered_texts(meta.tasks_path)
        self.chosen = chosen_episodes(self.numbers, selection)
        self._episodes = meta.where_rows_are({number: listed[number] for number in self.chosen})
        self.steps = sum(episode.length for episode in self._episodes.values())
        self._check_files()
        with reading(meta.root / INFO):
            self.fields = self._action_fields()
            names = [name for key in self._columns.actions for name in action_names(meta.features[key])]
        self.action_names = names if len(names) == len(self.fields) else []

    def _check_files(self) -> None:
        lacking = {n: [path for path in each.files if not path.is_file()] for n, each in self._episodes.items()}
        whole = [str(number) for number, paths in lacking.items() if not paths]
        for number, path in ((number, paths[0]) for number, paths in lacking.items() if paths):
            listed = " ".join(whole) if len(whole) <= LISTED else "and their numbers"
            raise InputError(
                f"Episode {number} needs {path}, which is missing. {len(whole):,} of {len(lacking):,} episodes have "
                f"all their files. Fetch the rest{f', or take those with --episodes {listed}' if whole else ''}."
            )
        for path in self.files():
            check_fetched(path)

    def _fields_of(self, key: str, name: str) -> list[Field]:
        """A dataset states no bounds, so whole numbers have the choices that its chosen episodes span."""
        size, low, high = size_of(self._meta.features[key]), np.array(-np.inf), np.array(np.inf)
        if not (continuous := self._meta.features[key]["dtype"].startswith("float")):
            low, high = high, low
            for _, rows in self._rows([key]):
                values = numbers(rows[key])
                low, high = np.fmin(low, values.min(axis=0)), np.fmax(high, values.max(axis=0))
        bounds = np.broadcast_to(np.stack([low, high], axis=-1), (size, 2)).tolist()
        names = [name] if size == 1 and not continuous else [f"{name}.{index}" for index in range(size)]
        if continuous or (high - low).max() < MAX_CHOICES:
            return [Field(name, (), i, bounds[i][0], bounds[i][1], continuous) for i, name in enumerate(names)]
        return [Field(f"{name}.{index}", (), index, -np.inf, np.inf, True) for index in range(size)]  # such as ticks

    def _action_fields(self) -> list[Field]:
        keys = self._columns.actions
        if not 0 < (size := sum(size_of(self._meta.features[key]) for key in keys)) <= MAX_FIELDS:
            raise InputError(f"An action may have {MAX_FIELDS} numbers, and {', '.join(keys)} has {size}.")
        return [field for key in keys for field in self._fields_of(key, key if len(keys) > 1 else ACTION)]

    def files(self) -> list[Path]:
        own = dict.fromkeys(path for episode in self._episodes.values() for path in episode.files)
        return [self._meta.root / INFO, self._meta.tasks_path, *self._meta.listings, *own]

    def _rows(self, columns: Sequence[str], only: int | None = None) -> Iterator[tuple[int, Any]]:
        left = {number: each for number, each in self._episodes.items() if each.length and only in (None, number)}
        for path in dict.fromkeys(episode.table for episode in left.values()):
            for number, rows in episode_tables(path, columns):
                if number in left and left[number].table == path:
                    if len(rows) != (length := left.pop(number).length):
                        raise _mismatch(number, f"{path} has {len(rows):,} rows of it, and `meta` lists {length:,}")
                    yield number, rows
        for number, episode in left.items():
            raise _mismatch(number, f"{episode.table} has no rows of it")

    def _still(self, cell: dict[str, Any]) -> np.ndarray:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(cell["bytes"]) if cell["bytes"] else inside(self._meta.root, cell["path"]))
        with image:
            if image.width * image.height > MOST_RECORDED_PIXELS:
                raise ValueError(f"it is {image.width:,}×{image.height:,}, and the limit is {MOST_RECORDED_PIXELS:,}")
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits, as depth has, and no colour. Name it with --leave-out")
            return np.array(image.convert("RGB"))

    def _images(self, number: int, name: str, rows: Any, places: np.ndarray) -> Iterator[np.ndarray]:
        episode = self._episodes[number]
        try:
            if name in episode.clips:
                yield from decoded(episode.clips[name], numbers(rows["timestamp"])[places, 0], self.fps)
            else:
                yield from (self._still(rows[name][place].as_py()) for place in places.tolist())
        except InputError:
            raise
        except (OSError, ValueError, TypeError, KeyError, Warning, Image.DecompressionBombError) as error:
            file = episode.clips[name].path if name in episode.clips else episode.table
            raise _mismatch(number, f"{name} cannot be read from {file}: {str(error).rstrip('.')}") from None

    def _key(self, number: int, rows: Any, places: np.ndarray) -> str | None:
        """None if its images cannot be read. Decoding them then tells why."""
        clips, digest = self._episodes[number].clips, hashlib.sha256(numbers(rows["timestamp"])[places].tobytes())
        try:
            for name in self.parts.cameras:
                cells = () if name in clips else rows[name].take(places).to_pylist()
                stills = (cell["bytes"] or inside(self._meta.root, cell["path"]).read_bytes() for cell in cells)
                for content in packets_of(clips[name], self.fps) if name in clips else stills:
                    digest.update(content)
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return digest.hexdigest()[:20]

    def _recording(self, number: int, rows: Any, first: int) -> Recording:
        columns, indices = self._columns, numbers(rows["frame_index"])[:, 0]
        if len(np.unique(indices)) < len(indices) or not (indices >= 0).all():
            raise _mismatch(number, "its rows do not have a frame_index each, and all different")
        places = np.argsort(indices)[first:]

        def values(name: str) -> np.ndarray:
            found = numbers(rows[name])[places]
            if name in (*columns.actions, *self.parts.states) and found.shape[1] != size_of(self._meta.features[name]):
                raise _mismatch(number, f"{name} has {found.shape[1]} numbers, which is not what {INFO} states")
            return found

        tasks = values("task_index")[:, 0].tolist()
        if unknown := set(tasks) - self._tasks.keys():
            raise _mismatch(number, f"it has the task {min(unknown):g}, which {self._meta.tasks_path} lacks")
        episode = Demonstration(
            images={name: self._images(number, name, rows, places) for name in self.parts.cameras},
            instructions=[self._tasks[int(index)] for index in tasks],
            actions=np.concatenate(list(map(values, columns.actions)), axis=1),
            scenes=None,
            rewards=values(REWARD)[:, 0] if REWARD in rows.column_names else 0.0,
            states={name: values(name) for name in self.parts.states},
        )
        by_policy = values(columns.intervention)[:, 0] == 0 if columns.intervention else None
        return Recording(
            number, episode, indices[places].astype(int), by_policy, partial(self._key, number, rows, places)
        )

    def _recordings(self, only: int | None = None, first: int = 0) -> Iterator[Recording]:
        columns, stills = self._columns, [name for name in self.parts.cameras if name not in self._filmed]
        needed = [*columns.actions, "timestamp", "frame_index", "task_index", *self.parts.states, *stills]
        needed += [name for name in (REWARD, columns.intervention) if name and name in self._meta.features]
        for number, rows in self._rows(needed, only):
            with reading(self._episodes[number].table):
                recording = self._recording(number, rows, first)
            yield recording

    def episodes(self) -> Iterator[Recording]:
        return self._recordings()

    def pictures(self, number: int, place: int) -> list[np.ndarray]:
        return [next(images) for images in next(self._recordings(number, place)).episode.images.values()]

    def notes(self) -> Iterator[tuple[str, str]]:
        yield from ((name, text) for name, text in self._meta.remarks(self.chosen) if name not in self._left_out)
        with reading(table := self._episodes[self.chosen[0]].table):
            names = [name for name in self._columns.notes if name in column_names(table)]
        numbered = {name: self._meta.texts_of(name) for name in names if is_numeric(self._meta.features[name])}
        for number, rows in self._rows(names) if names else ():
            with reading(self._episodes[number].table):
                for name in names:
                    texts = map(numbered[name].get, np.unique(numbers(rows[name]))) if name in numbered else None
                    yield from ((name, text) for text in texts or texts_in(rows[name]) if text)

    def observed(self, first_frame: np.ndarray) -> Observed:
        return Observed(fps=self.fps)


def _mismatch(number: int, finding: str) -> InputError:
    return InputError(f"Episode {number}: {finding}. Fetch it again, or choose the others with --episodes.")
