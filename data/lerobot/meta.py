"""What a dataset's `meta` folder says: its format, its tasks, and the files of each episode."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..limits import MOST_EPISODES, MOST_STEPS, MOST_TEXT_CHARACTERS
from ..videos import Clip
from .files import arrow, batches, column_names, episode_tables, filled_in, json_lines, reading, texts_in

INFO = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")
_PLACES = re.compile(r"episode_index|length|data/.+|videos/.+")  # of the columns that list the episodes
_NO_TEXT = re.compile(rf"{_PLACES.pattern}|stats/.+|meta/.+|dataset_(from|to)_index")


class Listed(NamedTuple):
    length: int
    table: Path
    clips: dict[str, Clip]  # for each camera that has video

    @property
    def files(self) -> list[Path]:
        return [self.table, *(clip.path for clip in self.clips.values())]


def _no_dataset(folder: str) -> InputError:
    if below := [path.parents[1] for depth in ("*", "*/*") for path in sorted(Path(folder).glob(f"{depth}/{INFO}"))]:
        return InputError(f"{folder} is no LeRobot dataset, but has one in a folder within it. Give {below[0]}.")
    if not Path(folder).exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", folder):
        return InputError(
            f"{folder} is no folder. If it is a dataset's id on the Hugging Face Hub, download it first, and give "
            f"that folder: hf download {folder} --repo-type dataset --local-dir {Path(folder).name}"
        )
    return InputError(f"{folder} is no LeRobot dataset: it has no {INFO}. Give the folder that holds `meta`.")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _one_by_one(path: Path) -> Iterator[dict[str, Any]]:
    for batch in batches(path, column_names(path), MOST_EPISODES):
        yield from (batch[at : at + 1].to_pylist()[0] for at in range(len(batch)))


def _checked_text(text: Any) -> str:
    if not isinstance(text, str):
        raise ValueError("a task has no text")
    if len(text) > MOST_TEXT_CHARACTERS or re.search("[\ud800-\udfff]", text):
        raise ValueError(f"the task {text[:40]!a} is over {MOST_TEXT_CHARACTERS:,} characters, or has half of one")
    return text


class Meta:
    def __init__(self, folder: str) -> None:
        self.root = Path(folder)
        if not (path := self.root / INFO).is_file():
            raise _no_dataset(folder)
        with reading(path):
            self.info = info = json.loads(path.read_bytes())
            if (version := info["codebase_version"]) not in VERSIONS:
                raise InputError(f"{folder} has the format {version}. Convert it to one of {', '.join(VERSIONS)}.")
            self.features, self.is_v3, self.fps = info["features"], version == "v3.0", float(info["fps"])
            if not 0 < self.fps < math.inf:
                raise ValueError(f"its fps is {self.fps:g}")
        if info.get("storage_format") == "lance" or any(self.root.glob("*.lance")):
            raise InputError(f"{folder} is stored in Lance, and only Parquet is read. Give its Parquet original.")
        pattern = "meta/episodes/*/*.parquet" if self.is_v3 else "meta/episodes.jsonl"
        self.listings = sorted(self.root.glob(pattern)) or [self.root / pattern] * (not self.is_v3)
        self.tasks_path = self.root / "meta" / ("tasks.parquet" if self.is_v3 else "tasks.jsonl")

    def _path(self, template: str, **values: Any) -> Path:
        with reading(self.root / INFO):
            return filled_in(self.root, self.info[template], **values)

    def _of_v2(self, row: Mapping[str, Any], filmed: Sequence[str]) -> Listed:
        number = row["episode_index"]
        place = {"episode_index": number, "episode_chunk": number // self.info["chunks_size"]}
        clips = {name: Clip(self._path("video_path", video_key=name, **place), 0, math.inf) for name in filmed}
        return Listed(int(row["length"]), self._path("data_path", **place), clips)

    def _of_v3(self, row: Mapping[str, Any], filmed: Sequence[str]) -> Listed:
        def place(prefix: str) -> dict[str, int]:
            return {name: int(row[f"{prefix}/{name}"]) for name in ("chunk_index", "file_index")}

        def clip(name: str) -> Clip:
            path = self._path("video_path", video_key=name, **place(f"videos/{name}"))
            return Clip(path, *(float(row[f"videos/{name}/{end}_timestamp"]) for end in ("from", "to")))

        return Listed(int(row["length"]), self._path("data_path", **place("data")), {n: clip(n) for n in filmed})

    def _rows(self, path: Path) -> Iterator[dict[str, Any]]:
        if not self.is_v3:
            yield from json_lines(path)
            return
        for batch in batches(path, list(filter(_PLACES.fullmatch, column_names(path))), MOST_EPISODES):
            yield from batch.to_pylist()

    def episodes(self, filmed: Sequence[str]) -> dict[int, Listed]:
        found: dict[int, Listed] = {}
        for path in self.listings:
            with reading(path):
                listed = self._of_v3 if self.is_v3 else self._of_v2
                found |= {int(row["episode_index"]): listed(row, filmed) for row in self._rows(path)}
        for number in (number for number, episode in found.items() if episode.length > MOST_STEPS):
            raise InputError(f"Episode {number} has over {MOST_STEPS:,} steps, which is the limit. Split it.")
        with reading(self.root / INFO):
            if len(found) < (stated := self.info.get("total_episodes", 0)) and self.is_v3:
                raise InputError(
                    f"{self.root / 'meta/episodes'} lists {len(found):,} episodes, and {INFO} has {stated:,}. "
                    "Fetch the dataset again."
                )
        return found

    def where_rows_are(self, episodes: Mapping[int, Listed]) -> dict[int, Listed]:
        """LeRobot reads every table, so it never notices that its converter lists some episodes under the wrong one."""
        found, left = dict(episodes), {number for number, episode in episodes.items() if episode.length}
        tables = [episode.table for episode in episodes.values()]
        for path in dict.fromkeys([*tables, *sorted(self.root.glob("data/*/*.parquet"))]) if self.is_v3 else ():
            if left and path.is_file():
                for number in left & {number for number, _ in episode_tables(path, [])}:
                    found[number] = found[number]._replace(table=path)
                    left.remove(number)
        return found

    def numbered_texts(self, path: Path) -> dict[int, str]:
        """Of a table of tasks or subtasks. In v3.0 the text is a pandas index, which need not have a name."""
        with reading(path):
            rows = json_lines(path) if path.suffix == ".jsonl" else _one_by_one(path)
            found = {}
            for row in rows:
                number = next((name for name in row if "task_index" in name), "task_index")
                text = next((name for name in ("task", "subtask") if name in row), "__index_level_0__")
                found[row[number]] = _checked_text(row[text])
            return found

    def texts_of(self, column: str) -> dict[int, str]:
        """What the numbers in a column stand for. GR00T's annotations are numbers of tasks."""
        stem = "subtasks" if "subtask_index" in column else column.replace("task_index", "tasks")
        own = [path for path in sorted((self.root / "meta").iterdir()) if path.stem == stem and path.is_file()]
        if not (own or column.startswith("annotation.")):
            return {}
        return self.numbered_texts(own[0] if own else self.tasks_path)

    def remarks(self, chosen: Collection[int]) -> Iterator[tuple[str, str]]:
        """Each text that the list of episodes has about the chosen ones, after its column's name."""
        for path in self.listings:
            with reading(path):
                if not self.is_v3:
                    rows = (row for row in json_lines(path) if row["episode_index"] in chosen)
                    yield from ((name, text) for row in rows for name in row for text in _strings(row[name]))
                    continue
                names, wanted = [n for n in column_names(path) if not _NO_TEXT.fullmatch(n)], arrow().array(chosen)
                for batch in batches(path, ["episode_index", *names], MOST_EPISODES):
                    own = batch.filter(arrow("compute").is_in(batch["episode_index"], wanted))
                    yield from ((name, text) for name in names for text in texts_in(own[name]))

    def remark_names(self) -> tuple[str, ...]:
        with reading(path := (self.listings or [self.root / INFO])[0]):
            if self.is_v3:
                return tuple(column_names(path)) if self.listings else ()
            return tuple({name for row in json_lines(path) for name in row})
