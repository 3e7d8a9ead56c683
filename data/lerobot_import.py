"""Reads a LeRobot dataset, in the formats v2.0, v2.1 and v3.0, with video or images."""

import io
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .episodes import Demonstration
from .errors import InputError, require
from .importing import Role, chosen_episodes, chosen_parts
from .observations import Observed
from .selection import Selection
from .spaces import MAX_CHOICES, MAX_FIELDS, Field
from .videos import Clip, decoded

INFO, TASK, ACTION, REWARD = "meta/info.json", "task", "action", "next.reward"
VERSIONS = ("v2.0", "v2.1", "v3.0")
NAME = "LeRobot"  # in place of an id, which a folder lacks
HEIGHT = 96
ROWS_AT_ONCE = 256
LISTED = 20  # episodes that a message may name


class _Episode(NamedTuple):
    length: int
    table: Path
    clips: dict[str, Clip]  # for each camera that has video

    @property
    def files(self) -> list[Path]:
        return [self.table, *(clip.path for clip in self.clips.values())]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} lacks {error}. Fetch or record the dataset again.") from None
    except (OSError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f"{path} cannot be read: {str(error).rstrip('.')}. Fetch or record it again.") from None


def _parquet() -> Any:
    return require("pyarrow.parquet", extra="lerobot")


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _role(feature: Mapping[str, Any]) -> Role:
    shape, dtype = feature["shape"], feature["dtype"]
    if dtype in ("video", "image"):
        is_depth = any(name.endswith("is_depth_map") and value for name, value in (feature.get("info") or {}).items())
        return "camera" if 3 in (shape[0], shape[-1]) and not is_depth else "unusable"
    return "state" if dtype.startswith(("float", "int", "uint", "bool")) and len(shape) < 2 else "unusable"


def _tables(path: Path, columns: list[str]) -> Iterator[tuple[int, Any]]:
    """The rows of each episode in a file, which is never read whole."""
    with _reading(path), _parquet().ParquetFile(path) as file:
        if absent := set(columns) - set(file.schema_arrow.names):
            raise KeyError(min(absent))

        def runs() -> Iterator[tuple[int, Any]]:
            for batch in file.iter_batches(ROWS_AT_ONCE, columns=columns):
                numbers = _numbers(batch["episode_index"])[:, 0]
                for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1), len(numbers)]):
                    yield int(numbers[start]), batch[start:stop]

        for number, own in itertools.groupby(runs(), key=lambda run: run[0]):
            yield number, require("pyarrow", extra="lerobot").Table.from_batches([batch for _, batch in own])


def _numbers(column: Any) -> np.ndarray:
    """`[row, number]`. A missing value is NaN."""
    return np.array(column.to_pylist(), float).reshape(len(column), -1)


class LerobotDataset:
    """A `Dataset`. Every file that the chosen episodes need is known to be there once it has opened."""

    height: int | None
    fps: Any

    def __init__(self, folder: str, selection: Selection = Selection()) -> None:
        self._root, self.name, self.height = Path(folder), NAME, selection.height or HEIGHT
        if not (path := self._root / INFO).is_file():
            raise InputError(f"{folder} is no LeRobot dataset: it has no {INFO}. Give the folder that holds `meta`.")
        with _reading(path):
            self._info = info = json.loads(path.read_bytes())
            if (version := info["codebase_version"]) not in VERSIONS:
                raise InputError(f"{folder} has the format {version}. Convert it to one of {', '.join(VERSIONS)}.")
            self._features, self._is_v3, self.fps = info["features"], version == "v3.0", float(info["fps"])
            if not 0 < self.fps < math.inf:
                raise ValueError(f"its fps is {self.fps:g}")
            observed = {
                name: feature
                for name, feature in self._features.items()
                if name.startswith("observation") or feature["dtype"] in ("video", "image")
            }
            self.parts = chosen_parts(
                {name: _role(each) for name, each in observed.items()} | {TASK: "text"}, selection
            )
            self._filmed = [name for name in self.parts.cameras if self._features[name]["dtype"] == "video"]
            listed = self._listed()
        self.numbers, self._tasks = list(listed), self._read_tasks()
        self.chosen = chosen_episodes(self.numbers, selection)
        self._episodes = {number: listed[number] for number in self.chosen}
        self.steps = sum(episode.length for episode in self._episodes.values())
        self._check_files()
        with _reading(path):
            self.fields = self._action_fields()

    def _path(self, template: str, **values: Any) -> Path:
        return self._root / self._info[template].format(**values)

    def _listed(self) -> dict[int, _Episode]:
        found: dict[int, _Episode] = {}
        for path in sorted(self._root.glob("meta/episodes/*/*.parquet")) if self._is_v3 else ():
            with _reading(path):
                names = [name for name in _parquet().read_schema(path).names if not name.startswith("stats/")]
                rows = _parquet().read_table(path, columns=names).to_pylist()
                found |= {row["episode_index"]: self._of_v3(row) for row in rows}
        if not self._is_v3:
            with _reading(path := self._root / "meta/episodes.jsonl"):
                found = {row["episode_index"]: self._of_v2(row) for row in _lines(path)}
        if len(found) < (stated := self._info.get("total_episodes", 0)) and self._is_v3:
            raise InputError(
                f"{self._root / 'meta/episodes'} lists {len(found):,} episodes, and {INFO} has {stated:,}. "
                "Fetch the dataset again."
            )
        return found

    def _of_v2(self, row: Mapping[str, Any]) -> _Episode:
        number = row["episode_index"]
        place = {"episode_index": number, "episode_chunk": number // self._info["chunks_size"]}
        clips = {name: Clip(self._path("video_path", video_key=name, **place), 0, math.inf) for name in self._filmed}
        return _Episode(row["length"], self._path("data_path", **place), clips)

    def _of_v3(self, row: Mapping[str, Any]) -> _Episode:
        def place(prefix: str) -> dict[str, int]:
            return {name: int(row[f"{prefix}/{name}"]) for name in ("chunk_index", "file_index")}

        def clip(name: str) -> Clip:
            path = self._path("video_path", video_key=name, **place(f"videos/{name}"))
            return Clip(path, row[f"videos/{name}/from_timestamp"], row[f"videos/{name}/to_timestamp"])

        return _Episode(row["length"], self._path("data_path", **place("data")), {n: clip(n) for n in self._filmed})

    @property
    def _tasks_path(self) -> Path:
        return self._root / "meta" / ("tasks.parquet" if self._is_v3 else "tasks.jsonl")

    def _read_tasks(self) -> dict[int, str]:
        """In v3.0 the text is the index of a pandas table, which need not have a name."""
        with _reading(path := self._tasks_path):
            rows = _parquet().read_table(path).to_pylist() if self._is_v3 else _lines(path)
            tasks = {row["task_index"]: row[TASK if TASK in row else "__index_level_0__"] for row in rows}
            if not all(isinstance(text, str) for text in tasks.values()):
                raise ValueError("a task has no text")
            return tasks

    def _check_files(self) -> None:
        lacking = {n: [path for path in each.files if not path.is_file()] for n, each in self._episodes.items()}
        whole = [str(number) for number, paths in lacking.items() if not paths]
        for number, path in ((number, paths[0]) for number, paths in lacking.items() if paths):
            listed = " ".join(whole) if len(whole) <= LISTED else "and their numbers"
            raise InputError(
                f"Episode {number} needs {path}, which is missing. {len(whole):,} of {len(lacking):,} episodes have "
                f"all their files. Fetch the rest{f', or take those with --episodes {listed}' if whole else ''}."
            )

    def _action_fields(self) -> list[Field]:
        """A dataset states no bounds, so whole numbers have the choices that its chosen episodes span."""
        size, low, high = math.prod(self._features[ACTION]["shape"]), np.array(-np.inf), np.array(np.inf)
        if size > MAX_FIELDS:
            raise InputError(f"An action may have {MAX_FIELDS} numbers, and this dataset's has {size}.")
        if not (continuous := self._features[ACTION]["dtype"].startswith("float")):
            low, high = high, low
            for _, rows in self._rows([ACTION]):
                values = _numbers(rows[ACTION])
                low, high = np.fmin(low, values.min(axis=0)), np.fmax(high, values.max(axis=0))
        bounds = np.broadcast_to(np.stack([low, high], axis=-1), (size, 2)).tolist()
        names = [ACTION] if size == 1 and not continuous else [f"{ACTION}.{index}" for index in range(size)]
        if continuous or (high - low).max() < MAX_CHOICES:
            return [Field(name, (), i, bounds[i][0], bounds[i][1], continuous) for i, name in enumerate(names)]
        return [Field(f"{ACTION}.{index}", (), index, -np.inf, np.inf, True) for index in range(size)]  # such as ticks

    def files(self) -> list[Path]:
        listings = sorted([*self._root.glob("meta/episodes.jsonl"), *self._root.glob("meta/episodes/*/*.parquet")])
        own = dict.fromkeys(path for episode in self._episodes.values() for path in episode.files)
        return [self._root / INFO, self._tasks_path, *listings, *own]

    def _rows(self, columns: list[str]) -> Iterator[tuple[int, Any]]:
        left = {number: episode for number, episode in self._episodes.items() if episode.length}
        for path in dict.fromkeys(episode.table for episode in left.values()):
            for number, rows in _tables(path, ["episode_index", *columns]):
                if number in left and left[number].table == path:
                    if len(rows) != (length := left.pop(number).length):
                        raise _mismatch(number, f"{path} has {len(rows):,} rows of it, and `meta` lists {length:,}")
                    yield number, rows
        for number, episode in left.items():
            raise _mismatch(number, f"{episode.table} has no rows of it")

    def _images(self, number: int, name: str, rows: Any) -> Iterator[np.ndarray]:
        episode = self._episodes[number]
        try:
            if name in episode.clips:
                yield from decoded(episode.clips[name], _numbers(rows["timestamp"])[:, 0], self.fps)
            else:
                for cell in (cell.as_py() for cell in rows[name]):
                    with Image.open(io.BytesIO(cell["bytes"]) if cell["bytes"] else self._root / cell["path"]) as image:
                        yield np.array(image.convert("RGB"))
        except InputError:
            raise
        except (OSError, ValueError, TypeError, KeyError) as error:
            file = episode.clips[name].path if name in episode.clips else episode.table
            raise _mismatch(number, f"{name} cannot be read from {file}: {str(error).rstrip('.')}") from None

    def episodes(self) -> Iterator[tuple[int, Demonstration]]:
        stills = [name for name in self.parts.cameras if name not in self._filmed]
        rewards = [REWARD] * (REWARD in self._features)
        for number, rows in self._rows([ACTION, "timestamp", "task_index", *self.parts.states, *stills, *rewards]):
            with _reading(self._episodes[number].table):
                tasks = _numbers(rows["task_index"])[:, 0].tolist()
                if unknown := set(tasks) - self._tasks.keys():
                    raise _mismatch(number, f"it has the task {min(unknown):g}, which {self._tasks_path} lacks")
                episode = Demonstration(
                    images={name: self._images(number, name, rows) for name in self.parts.cameras},
                    instructions=[self._tasks[int(index)] for index in tasks],
                    actions=_numbers(rows[ACTION]),
                    scenes=None,
                    rewards=_numbers(rows[REWARD])[:, 0] if rewards else 0.0,
                    states={name: _numbers(rows[name]) for name in self.parts.states},
                )
            yield number, episode

    def observed(self, first_frame: np.ndarray) -> Observed:
        return Observed(fps=self.fps)


def _mismatch(number: int, finding: str) -> InputError:
    return InputError(f"Episode {number}: {finding}. Fetch it again, or choose the others with --episodes.")
