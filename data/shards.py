"""The files of a table. A plain shard is an `.npy` file. A packed one compresses each row apart, so any can be read.

A packed shard, `.npyz`, is three `.npy` arrays and then the rows' zlib streams. The arrays are an empty one of the
rows' type and shape, the digest of the plain shard with the same rows, and where each stream starts and the last ends.
"""

import hashlib
import io
import itertools
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .cores import cores
from .errors import InputError
from .files import atomic_write

MANIFEST = "table.json"
PLAIN, PACKED = ".npy", ".npyz"
ZLIB_LEVEL = 3  # the highest of its fast levels
ROWS_PER_TASK = 512


def _damaged(path: Path) -> InputError:
    return InputError(
        f"The shard {path} is missing, truncated or damaged. "
        f"Delete it and {path.with_name(MANIFEST)}, and the command that made it will make it again."
    )


@lru_cache(maxsize=2**16)
def _digest(path: Path, version: tuple[int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def file_digest(path: Path) -> str:
    """A file is read once in a process, unless it changes."""
    status = path.stat()
    return _digest(path.absolute(), (status.st_size, status.st_ctime_ns))


@dataclass(frozen=True)
class Shard:
    path: Path
    offset: int  # of the first row, in bytes
    shape: tuple[int, ...]
    dtype: np.dtype

    def digest(self) -> str:
        return file_digest(self.path)

    def _read_run(self, file: BinaryIO, start: int, rows: np.ndarray) -> None:
        """Fills `rows`, `[row, byte]`, with the shard's from `start` on."""
        file.seek(self.offset + start * rows.shape[1])
        rows[:] = np.frombuffer(file.read(rows.size), np.uint8).reshape(rows.shape)

    def read(self, indices: np.ndarray, rows: np.ndarray, places: np.ndarray) -> None:
        """Reads the rows `indices` into the `places` of `rows`, `[row, byte]`."""
        breaks = np.flatnonzero((np.diff(indices) != 1) | (np.diff(places) != 1)) + 1
        with self.path.open("rb", buffering=0) as file:
            try:
                for first, stop in itertools.pairwise([0, *breaks.tolist(), len(indices)]):
                    self._read_run(file, int(indices[first]), rows[places[first] : places[first] + stop - first])
            except (ValueError, zlib.error):
                raise _damaged(self.path) from None


@dataclass(frozen=True)
class PackedShard(Shard):
    plain_digest: str
    bounds: np.ndarray

    def digest(self) -> str:
        """The same however the rows are stored, so that a shard made again is no change to the stages that read it."""
        return self.plain_digest

    def _read_run(self, file: BinaryIO, start: int, rows: np.ndarray) -> None:
        bounds = self.bounds[start : start + len(rows) + 1].tolist()
        file.seek(self.offset + bounds[0])
        streams = file.read(bounds[-1] - bounds[0])
        for row, (begin, end) in zip(rows, itertools.pairwise(bounds), strict=True):
            row.data[:] = zlib.decompress(streams[begin - bounds[0] : end - bounds[0]], bufsize=len(row))


def shard_path(folder: Path, index: int) -> Path:
    packed = folder / f"{index:05d}{PACKED}"
    return packed if packed.exists() else packed.with_suffix(PLAIN)


def _open_plain(path: Path, file: BinaryIO) -> tuple[Shard, int]:
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return Shard(path, file.tell(), shape, dtype), int(np.prod(shape)) * dtype.itemsize


def _open_packed(path: Path, file: BinaryIO) -> tuple[Shard, int]:
    empty, digest, bounds = (np.lib.format.read_array(file) for _ in range(3))
    shape = (len(bounds) - 1, *empty.shape[1:])
    return PackedShard(path, file.tell(), shape, empty.dtype, digest.item(), bounds), int(bounds[-1])


def open_shard(path: Path) -> Shard:
    try:
        with path.open("rb") as file:
            shard, size = (_open_packed if path.suffix == PACKED else _open_plain)(path, file)
    except (FileNotFoundError, ValueError):
        raise _damaged(path) from None
    if shard.dtype.hasobject or path.stat().st_size != shard.offset + size:
        raise _damaged(path)
    return shard


def _packed(rows: np.ndarray, header: bytes) -> list[bytes]:
    def compress(start: int) -> list[bytes]:
        return [zlib.compress(row.data, ZLIB_LEVEL) for row in rows[start : start + ROWS_PER_TASK]]

    with ThreadPoolExecutor(cores()) as workers:
        parts, digest = workers.map(compress, range(0, len(rows), ROWS_PER_TASK)), hashlib.sha256(header)
        digest.update(rows.data)
        streams = list(itertools.chain.from_iterable(parts))
    arrays = io.BytesIO()
    for array in (rows[:0], np.array(digest.hexdigest()[:12]), np.cumsum([0, *map(len, streams)], dtype=np.int64)):
        np.lib.format.write_array(arrays, array)
    return [arrays.getvalue(), *streams]


def write_shard(folder: Path, index: int, rows: np.ndarray, packed: bool = False) -> None:
    rows, header, before = np.ascontiguousarray(rows), io.BytesIO(), shard_path(folder, index)
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(rows))
    path = before.with_suffix(PACKED if packed else PLAIN)
    with atomic_write(path) as file:
        file.writelines(_packed(rows, header.getvalue()) if packed else [header.getvalue(), rows.view(np.uint8).data])
    if before != path:
        before.unlink(missing_ok=True)
