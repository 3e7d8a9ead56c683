"""Rows of one NumPy type, stored as numbered shards and read without loading or mapping them."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .cores import cores
from .errors import InputError, advise_deleting_if_damaged
from .files import FORMAT, read_document, write_document
from .shards import MANIFEST, PackedShard, open_shard, shard_path

PACKED_FORMAT = 2  # of a table with any packed shard
CONTINUOUS_FORMAT = 3  # of steps that hold continuous actions or states, or that say how they were observed
INDEXED_FORMAT = 4  # of steps that have a dataset's own frame indices, or that say which a policy made
SMALL_BYTES = 250_000_000
MAX_READERS, BYTES_PER_READER = 16, 4_000_000


def seal_table(folder: Path, shards: int, version: int = FORMAT, **details: Any) -> None:
    """Marks a table as whole. `details` come back as `Table.details`."""
    opened = [open_shard(shard_path(folder, index)) for index in range(shards)]
    version = PACKED_FORMAT if any(isinstance(shard, PackedShard) for shard in opened) else version
    write_document(folder / MANIFEST, {"format": version, "rows": [shard.shape[0] for shard in opened], **details})


def is_sealed(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


class Table:
    """Reads go to the files each time, so memory does not grow with the table. Any number of threads may read."""

    def __init__(self, folder: Path) -> None:
        with advise_deleting_if_damaged(folder / MANIFEST) if is_sealed(folder) else nullcontext():
            self.details = read_document(folder / MANIFEST, "rows", newest=INDEXED_FORMAT)
        self.folder = folder
        rows = self.details.pop("rows")
        self._shards = [open_shard(shard_path(folder, index)) for index in range(len(rows))]
        if not rows or rows != [shard.shape[0] for shard in self._shards]:
            raise InputError(
                f"The shards in {folder} do not have the rows that its {MANIFEST} lists. "
                "Delete that folder, and the command that made it will make it again."
            )
        self.starts = [0, *itertools.accumulate(rows)]
        self.dtype, self.row_shape = self._shards[0].dtype, self._shards[0].shape[1:]
        self.row_bytes = math.prod(self.row_shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return self.starts[-1]

    def digest(self) -> str:
        """Of every row and the details."""
        return hashlib.sha256(ascii((self.shard_digests(), self.details)).encode()).hexdigest()[:12]

    def shard_digests(self) -> list[str]:
        return [shard.digest() for shard in self._shards]

    def take(self, indices: ArrayLike) -> np.ndarray:
        """A row for each of `indices`, which may have any shape and wrap round at the table's end."""
        wanted = np.asarray(indices, np.int64).ravel() % len(self)
        rows, order = np.empty((len(wanted), self.row_bytes), np.uint8), np.argsort(wanted, kind="stable")

        def read(part: np.ndarray) -> None:
            by_shard = np.split(part, np.searchsorted(wanted[part], self.starts[1:-1]))
            for shard, start, places in zip(self._shards, self.starts, by_shard, strict=False):
                if len(places):
                    shard.read(wanted[places] - start, rows, places)

        if (threads := min(MAX_READERS, cores(), rows.size // BYTES_PER_READER)) < 2:
            read(order)
        else:
            with ThreadPoolExecutor(threads) as readers:  # zlib needs no interpreter lock
                list(readers.map(read, np.array_split(order, threads)))
        return rows.view(self.dtype).reshape(*np.shape(indices), *self.row_shape)

    def reader(self) -> Callable[[np.ndarray], np.ndarray]:
        """Like `take`, and from memory if the table is small. For one that is read many times over."""
        if len(self) * self.row_bytes > SMALL_BYTES:
            return self.take
        return partial(np.take, self.take(np.arange(len(self))), axis=0, mode="wrap")

    def shard(self, index: int) -> np.ndarray:
        return self.take(np.arange(*self.starts[index : index + 2]))

    def shards(self) -> Iterator[np.ndarray]:
        return map(self.shard, range(len(self._shards)))
