"""A dataset's files: where its paths may lead, why one cannot be read, and Parquet without surprises in memory."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, require
from ..limits import MOST_STATE_NUMBERS, MOST_STEPS

ROWS_AT_ONCE = 256
# A column may unpack to so many bytes, and beyond that to so many times its size on disk.
FREE_BYTES, MOST_PACKING = 2**26, 500
_TEMPLATE = re.compile(r"([^{}]|\{\w+(:\d{0,2}d)?\})*")


def inside(root: Path, name: str) -> Path:
    """Links are followed as they are, since Hugging Face's cache is made of them."""
    if Path(name).is_absolute() or ".." in re.split(r"[/\\]", name) or "\0" in name:
        raise InputError(f"The dataset in {root} names {name!r}, which is outside its folder. Correct that name.")
    return root / name


def filled_in(root: Path, template: str, **values: Any) -> Path:
    if not _TEMPLATE.fullmatch(template):
        raise ValueError(f"the path {template[:80]!r} is not a template of LeRobot's")
    return inside(root, template.format(**values))


def check_fetched(path: Path) -> None:
    if path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a Git LFS pointer. Install Git LFS, and run `git lfs pull` there.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    check_fetched(path)
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} lacks {error}. Fetch or record the dataset again.") from None
    except (OSError, ValueError, TypeError, IndexError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path} cannot be read: {str(error).rstrip('.')}. Fetch or record it again.") from None


def json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def arrow(module: str = "") -> Any:
    return require(f"pyarrow.{module}" if module else "pyarrow", extra="lerobot")


def column_names(path: Path) -> list[str]:
    return arrow("parquet").read_schema(path).names


def _check_size(chunk: Any, rows: int) -> None:
    if chunk.num_values > rows * MOST_STATE_NUMBERS:
        raise ValueError(f"{chunk.path_in_schema} has over {MOST_STATE_NUMBERS:,} values in a row, which is the limit")
    if chunk.total_uncompressed_size > max(FREE_BYTES, MOST_PACKING * chunk.total_compressed_size):
        raise ValueError(f"{chunk.path_in_schema} unpacks to over {MOST_PACKING} times its size, which is the limit")


def batches(path: Path, columns: Sequence[str], most_rows: int) -> Iterator[Any]:
    """A file is never read whole. A text or an image that many rows share is held once."""
    parquet = arrow("parquet")
    about = parquet.read_metadata(path)
    if absent := set(columns) - set(about.schema.to_arrow_schema().names):
        raise KeyError(min(absent))
    if about.num_rows > most_rows:
        raise ValueError(f"it has {about.num_rows:,} rows, and the limit is {most_rows:,}")
    shared = [leaf.path for leaf in about.schema if leaf.physical_type == "BYTE_ARRAY"]
    with parquet.ParquetFile(path, read_dictionary=shared) as file:
        for index, group in enumerate(map(about.row_group, range(about.num_row_groups))):
            for chunk in map(group.column, range(group.num_columns)):
                if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in columns):
                    _check_size(chunk, group.num_rows)
            yield from file.iter_batches(ROWS_AT_ONCE, [index], list(columns))


def episode_tables(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, Any]]:
    """The rows of each episode in a file."""

    def runs() -> Iterator[tuple[int, Any]]:
        for batch in batches(path, list(dict.fromkeys(["episode_index", *columns])), 1000 * MOST_STEPS):
            own = numbers(batch["episode_index"])[:, 0]
            for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(own)) + 1), len(own)]):
                yield int(own[start]), batch[start:stop]

    with reading(path):
        for number, own in itertools.groupby(runs(), key=lambda run: run[0]):
            parts, count = [], 0
            for _, batch in own:
                parts.append(batch)
                if (count := count + len(batch)) > MOST_STEPS:
                    raise InputError(f"Episode {number} has over {MOST_STEPS:,} steps, which is the limit. Split it.")
            yield number, arrow().Table.from_batches(parts)


def numbers(column: Any) -> np.ndarray:
    """`[row, number]`. A missing value is NaN."""
    pieces = (column[at : at + ROWS_AT_ONCE].to_pylist() for at in range(0, len(column), ROWS_AT_ONCE))
    return np.concatenate([np.array(piece, float).reshape(len(piece), -1) for piece in pieces])


def texts_in(column: Any) -> Iterator[str]:
    """The distinct strings of an Arrow array, however deeply they are nested."""
    types = arrow().types
    if hasattr(column, "chunks") or types.is_struct(column.type):
        for part in column.chunks if hasattr(column, "chunks") else column.flatten():
            yield from texts_in(part)
    elif types.is_dictionary(column.type):
        yield from texts_in(column.dictionary.take(column.indices.unique()))
    elif hasattr(column, "storage"):  # such as JSON
        yield from texts_in(column.storage)
    elif hasattr(column, "value_lengths") and types.is_nested(column.type):
        yield from texts_in(column.flatten())
    elif types.is_string(column.type) or types.is_large_string(column.type):
        yield from filter(None, column.unique().to_pylist())
