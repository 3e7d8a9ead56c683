"""Any demonstrations as a LeRobot dataset, in the format v3.0."""

import itertools
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data import frame_captions
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError, require
from ...data.lerobot.features import ACTION, REWARD, TASK
from ...data.lerobot.meta import INFO
from ...data.observations import USUAL_FPS
from ...data.stretches import numbers_in
from ...data.videos import CODEC, PIXEL_FORMAT, write_video
from ..config.stored import observed_of
from ..runtime.progress import progress
from ..runtime.workspace import locked

DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
FILES_PER_CHUNK = 1000
CAPTIONS = "captions.jsonl"
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
# For the statistics by which LeRobot's policies normalise.
SAMPLED_STEPS, SAMPLED_FRAMES, FRAMES_PER_EPISODE = 100_000, 200, 4
FRAMES_AT_ONCE = 64
SCRATCH = ".exporting"


def _key(name: str, prefix: str) -> str:
    """A camera's key names a folder, so it must not be able to name any other."""
    return re.sub(r"[/\\\0]", "_", name if name.startswith("observation.") else prefix + name)


class _Export:
    def __init__(self, data: Demonstrations, root: Path) -> None:
        self._data, self._root, self._arrow = data, root, require("pyarrow", extra="lerobot")
        self._observed, (height, width, _) = observed_of(data), data.frames.row_shape
        self._cameras = self._observed.cameras_of(width, height)
        fps = self._observed.fps or USUAL_FPS
        self._fps = int(fps) if fps % 1 == 0 else fps
        self._tasks = {text: index for index, text in enumerate(data.texts_in("text"))}
        self._task_indices = np.array([self._tasks.get(text, -1) for text in data.texts])
        self._starts = data.starts()
        self._by_policy = numbers_in(data.steps.details.get("by_policy", ()))
        # A file holds whole episodes, and a shard may begin within one.
        self.files = list(itertools.pairwise([*np.intersect1d(data.steps.starts, self._starts).tolist(), len(data)]))

    def _views(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        views = np.split(frames, np.cumsum([each.scaled[0] for each in self._cameras])[:-1], axis=2)
        return {_key(each.name, "observation.images."): view for each, view in zip(self._cameras, views, strict=True)}

    def _columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """`action` is what the demonstrator chose, since that is what any policy should imitate."""
        data, steps = self._data, self._data.steps.take(rows)
        episodes, dtype = np.searchsorted(self._starts, rows, "right") - 1, np.float32 if data.ranges else np.int64
        columns, at = {ACTION: data.actions(steps["movement"]).astype(dtype)}, 0
        for name, spans in self._observed.states.items():
            columns[_key(name, "observation.")], at = steps["state"][:, at : at + len(spans)], at + len(spans)
        columns |= {"executed_action": data.actions(steps["executed_movement"]).astype(dtype), REWARD: steps["reward"]}
        columns |= {"timestamp": ((rows - self._starts[episodes]) / self._fps).astype(np.float32)}
        columns |= {"frame_index": rows - self._starts[episodes], "episode_index": episodes, "index": rows}
        columns |= {"task_index": self._task_indices[steps["text"]]}
        if len(self._by_policy):
            columns["intervention"] = ~np.isin(rows, self._by_policy)
        # LeRobot stores a feature of one number as a scalar.
        return {name: values[:, 0] if values.shape[1:] == (1,) else values for name, values in columns.items()}

    def _write(self, path: str, table: Any) -> None:
        (self._root / path).parent.mkdir(parents=True, exist_ok=True)
        require("pyarrow.parquet", extra="lerobot").write_table(table, self._root / path)

    def _film(self, key: str, first: int, stop: int) -> Iterator[np.ndarray]:
        for start in range(first, stop, FRAMES_AT_ONCE):
            yield from self._views(self._data.frames.take(range(start, min(start + FRAMES_AT_ONCE, stop))))[key]

    def _statistics(self, rows: np.ndarray, frames: np.ndarray) -> dict[str, dict[str, Any]]:
        views = self._views(self._data.frames.take(frames))
        stats = {name: _statistics(own.reshape(len(rows), -1), (-1,)) for name, own in self._columns(rows).items()}
        return stats | {k: _statistics(view[:, ::4, ::4].reshape(-1, 3) / 255, (3, 1, 1)) for k, view in views.items()}

    def _episode_statistics(self, start: int, stop: int) -> dict[str, Any]:
        """LeRobot's tools make a dataset's statistics anew from these, weighted by their counts."""
        found = self._statistics(np.arange(start, stop), np.linspace(start, stop - 1, FRAMES_PER_EPISODE))
        counted = {key: own | {"count": [stop - start]} for key, own in found.items()}
        return {f"stats/{key}/{name}": value for key, own in counted.items() for name, value in own.items()}

    def file(self, index: int) -> list[dict[str, Any]]:
        """Writes a table and a video for each camera. Returns where each of its episodes is."""
        arrow, (first, stop) = self._arrow, self.files[index]
        place = dict(zip(("chunk_index", "file_index"), divmod(index, FILES_PER_CHUNK), strict=True))
        columns, views = self._columns(np.arange(first, stop)), self._views(self._data.frames.take([first]))
        lists = {
            name: arrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
            for name, values in columns.items()
            if values.ndim > 1
        }
        self._write(DATA_PATH.format(**place), arrow.table(columns | lists))
        for key in views:
            path = self._root / VIDEO_PATH.format(video_key=key, **place)
            write_video(path, self._film(key, first, stop), self._fps)
        starts, episodes, tasks = np.flatnonzero(columns["frame_index"] == 0).tolist(), [], list(self._tasks)
        for start, end in zip(starts, [*starts[1:], stop - first], strict=True):
            row = {"episode_index": columns["episode_index"][start], "length": end - start}
            row["tasks"] = [tasks[index] for index in dict.fromkeys(columns["task_index"][start:end].tolist())]
            row |= {"dataset_from_index": first + start, "dataset_to_index": first + end}
            row |= {f"data/{name}": value for name, value in place.items()}
            clip = place | {"from_timestamp": start / self._fps, "to_timestamp": end / self._fps}
            row |= {f"videos/{key}/{name}": value for key in views for name, value in clip.items()}
            row |= self._episode_statistics(first + start, first + end)
            episodes.append(row | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0})
        return episodes

    def _features(self, columns: Mapping[str, np.ndarray], views: Mapping[str, np.ndarray]) -> dict[str, Any]:
        features: dict[str, Any] = {
            name: {"dtype": str(values.dtype), "shape": values.shape[1:] or [1], "names": None}
            for name, values in columns.items()
        }
        features[ACTION]["names"] = features["executed_action"]["names"] = list(self._data.movement)
        for key, view in views.items():
            about = {"height": view.shape[1], "width": view.shape[2], "channels": 3, "fps": self._fps}
            about |= {"codec": CODEC, "pix_fmt": PIXEL_FORMAT, "is_depth_map": False}
            features[key] = {"dtype": "video", "shape": view.shape[1:], "names": ["height", "width", "channels"]}
            features[key]["info"] = {f"video.{name}": value for name, value in about.items()} | {"has_audio": False}
        return features

    def metadata(self, episodes: Sequence[dict[str, Any]]) -> None:
        arrow, total = self._arrow, len(self._data)
        self._write("meta/episodes/chunk-000/file-000.parquet", arrow.Table.from_pylist(episodes))
        # LeRobot reads the tasks with pandas, and takes their text from the table's index.
        types = {"task_index": ("int64", "int64"), TASK: ("unicode", "object")}
        columns = [
            {"name": name, "field_name": name, "pandas_type": pandas, "numpy_type": numpy, "metadata": None}
            for name, (pandas, numpy) in types.items()
        ]
        notes = {"pandas": json.dumps({"index_columns": [TASK], "column_indexes": [], "columns": columns})}
        tasks = {"task_index": list(self._tasks.values()), TASK: list(self._tasks)}
        self._write("meta/tasks.parquet", arrow.table(tasks, metadata=notes))
        rows = np.random.default_rng(0).choice(total, min(total, SAMPLED_STEPS), replace=False)
        sample, views = self._columns(rows[:1]), self._views(self._data.frames.take(rows[:1]))
        stats = self._statistics(rows, rows[:SAMPLED_FRAMES])
        info: dict[str, Any] = {"codebase_version": "v3.0", "robot_type": None, "fps": self._fps}
        info |= {"total_episodes": len(episodes), "total_frames": total, "total_tasks": len(self._tasks)}
        info |= {"chunks_size": FILES_PER_CHUNK}
        info |= {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200, "splits": {"train": f"0:{len(episodes)}"}}
        info |= {"data_path": DATA_PATH, "video_path": VIDEO_PATH, "features": self._features(sample, views)}
        for path, document in ((INFO, info), ("meta/stats.json", stats)):
            (self._root / path).write_text(json.dumps(document, indent=1), encoding="utf-8")

    def captions(self, captions: Sequence[frame_captions.FrameCaption]) -> None:
        episodes = np.searchsorted(self._starts, [caption.frame for caption in captions], "right") - 1
        rows = [
            {"episode": episode, "step": caption.frame - int(self._starts[episode]), "caption": caption.text}
            for episode, caption in zip(episodes.tolist(), captions, strict=True)
        ]
        (self._root / CAPTIONS).write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def _statistics(values: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
    values = values.astype(float)
    found = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    found |= dict(zip(QUANTILES, np.quantile(values, list(QUANTILES.values()), axis=0), strict=True))
    return {name: value.reshape(shape).tolist() for name, value in found.items()} | {"count": [len(values)]}


def _write(data: Demonstrations, captions: Path, folder: Path) -> None:
    export, episodes = _Export(data, folder), []
    with progress("Exporting", len(data)) as advance:
        for index, (first, stop) in enumerate(export.files):
            episodes += export.file(index)
            advance(stop - first)
    export.metadata(episodes)
    if (captions / frame_captions.FILE).exists():
        found = frame_captions.read_frame_captions(captions)
        sums = frame_captions.checksums(data.frames, [caption.frame for caption in found])
        if sums == [caption.checksum for caption in found]:  # or they are of other demonstrations beside these
            export.captions(found)


def export_lerobot(demonstrations: Path, folder: Path) -> None:
    """Fills `folder` with a whole dataset or with none, and with the captions of the demonstrations' run.

    The work is done in a folder within it, which the next export clears if this one is killed.
    """
    data, scratch, is_new = Demonstrations(demonstrations), folder / SCRATCH, not folder.exists()
    if not is_new and not (folder.is_dir() and set(folder.iterdir()) <= {scratch}):
        raise InputError(f"{folder} exists already. Give a new folder, or delete it.")
    if said := next(filter(None, data.texts_in("speech")), None):
        raise InputError(
            f"These demonstrations have speech, such as {said!r}, which LeRobot's actions cannot hold. "
            "For the house, use `innerspeech minari export`."
        )
    with locked(scratch):
        try:
            shutil.rmtree(scratch / "dataset", ignore_errors=True)
            _write(data, demonstrations.parent / "captions", scratch / "dataset")
            for part in sorted((scratch / "dataset").iterdir(), key=lambda part: part.name == "meta"):
                part.rename(folder / part.name)
        finally:
            shutil.rmtree(scratch)
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
