"""Rows of one NumPy type, stored as numbered `.npy` shards and read without loading or mapping them."""

import bisect
import copy
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError, damage_is_mended_by_deleting
from .files import atomic_write, read_document, write_document

MANIFEST = "table.json"


class _Shard(NamedTuple):
    path: Path
    offset: int  # of the first row, in bytes
    shape: tuple[int, ...]
    dtype: np.dtype


def shard_path(folder: Path, index: int) -> Path:
    return folder / f"{index:05d}.npy"


def _open_shard(path: Path) -> _Shard:
    try:
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            offset = file.tell()
        whole = not dtype.hasobject and path.stat().st_size == offset + int(np.prod(shape)) * dtype.itemsize
    except (FileNotFoundError, ValueError):
        whole = False
    if not whole:
        raise InputError(
            f"The shard {path} is missing, truncated or damaged. "
            f"Delete it and {path.with_name(MANIFEST)}, and the command that made it will make it again."
        )
    return _Shard(path, offset, shape, dtype)


def write_shard(folder: Path, index: int, rows: np.ndarray) -> None:
    with atomic_write(shard_path(folder, index)) as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(rows))
        file.write(np.ascontiguousarray(rows).view(np.uint8).data)


def seal_table(folder: Path, shards: int, **details: Any) -> None:
    """Marks a table as whole. `details` come back as `Table.details`."""
    rows = [_open_shard(shard_path(folder, index)).shape[0] for index in range(shards)]
    write_document(folder / MANIFEST, {"rows": rows, **details})


def is_sealed(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


@lru_cache(maxsize=2**16)
def _digest(path: Path, version: tuple[int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def file_digest(path: Path) -> str:
    """A file is read once in a process, unless it changes."""
    status = path.stat()
    return _digest(path.absolute(), (status.st_size, status.st_ctime_ns))


class Table:
    """Reads go to the file each time, so memory does not grow with the table."""

    def __init__(self, folder: Path) -> None:
        with damage_is_mended_by_deleting(folder / MANIFEST) if is_sealed(folder) else nullcontext():
            self.details = read_document(folder / MANIFEST, "rows")
        rows = self.details.pop("rows")
        self._shards = [_open_shard(shard_path(folder, index)) for index in range(len(rows))]
        if not rows or rows != [shard.shape[0] for shard in self._shards]:
            raise InputError(
                f"The shards in {folder} do not have the rows that its {MANIFEST} lists. "
                "Delete that folder, and the command that made it will make it again."
            )
        self.starts = [0, *itertools.accumulate(rows)]
        self.dtype, self.row_shape = self._shards[0].dtype, self._shards[0].shape[1:]

    def __len__(self) -> int:
        return self.starts[-1]

    def digest(self) -> str:
        """Of every row and the details."""
        parts = [file_digest(shard.path) for shard in self._shards]
        return hashlib.sha256(ascii((parts, self.details)).encode()).hexdigest()[:12]

    def joined(self, other: "Table") -> "Table":
        """This table's rows and then the other's."""
        both = copy.copy(self)
        both._shards = self._shards + other._shards
        both.starts = self.starts + [len(self) + start for start in other.starts[1:]]
        return both

    def _read_into(self, rows: np.ndarray, start: int, opened: Callable[[int], BufferedReader]) -> None:
        while len(rows):
            start %= len(self)
            index = bisect.bisect_right(self.starts, start) - 1
            shard, count = self._shards[index], min(len(rows), self.starts[index + 1] - start)
            file = opened(index)
            file.seek(shard.offset + (start - self.starts[index]) * rows[:1].nbytes)
            if file.readinto(rows[:count].view(np.uint8).data) != rows[:count].nbytes:
                raise InputError(f"The shard {shard.path} was cut short while it was in use.")
            rows, start = rows[count:], start + count

    def windows(self, starts: Iterable[int], length: int) -> np.ndarray:
        """`[start, length, ...]`: consecutive rows from each start, wrapping round at the table's end."""
        starts = [int(start) % len(self) for start in starts]
        rows = np.empty((len(starts), length, *self.row_shape), self.dtype)
        with ExitStack() as files:

            @lru_cache(maxsize=1)
            def opened(index: int) -> BufferedReader:
                files.close()
                return files.enter_context(self._shards[index].path.open("rb"))

            # In the table's order, so that each shard is opened about once.
            for window in np.argsort(starts):
                self._read_into(rows[window], starts[window], opened)
        return rows

    def take(self, indices: Iterable[int]) -> np.ndarray:
        return self.windows(indices, 1)[:, 0]

    def shard(self, index: int) -> np.ndarray:
        return self.windows([self.starts[index]], self.starts[index + 1] - self.starts[index])[0]

    def shards(self) -> Iterator[np.ndarray]:
        return map(self.shard, range(len(self._shards)))
