"""Batches of several views of each of several kinds, as a pure function of a seed and a step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....data.batches import Rows
from ....data.errors import InputError


class PortraitBatch(NamedTuple):
    image: Any  # uint8 [kind, view, height, width, 3]
    boxes: Any  # [kind, view, thing, 4]: left, top, right and bottom, or zeros. The first is round the named thing.


@dataclass(frozen=True)
class PortraitBatches:
    names: np.ndarray  # of each frame's first box, as a number
    boxes: np.ndarray
    kinds: int
    views: int
    seed: int
    share: Callable[[int], slice] = slice

    @cached_property
    def _by_name(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The frames that show their named thing, in order of name, with where each name starts, and its count."""
        rows = np.flatnonzero(self.boxes[:, 0].any(axis=-1))
        rows = rows[np.argsort(self.names[rows], kind="stable")]
        _, starts, counts = np.unique(self.names[rows], return_index=True, return_counts=True)
        if (enough := counts >= self.views).sum() < self.kinds:
            raise InputError(f"An update needs {self.views} portraits of each of {self.kinds} kinds. Take more.")
        return rows, starts[enough], counts[enough]

    def __call__(self, step: int) -> PortraitBatch:
        rng, (rows, starts, counts) = np.random.default_rng([self.seed, step]), self._by_name
        names = rng.choice(len(counts), self.kinds, replace=False, p=counts / counts.sum())
        chosen = rows[[starts[name] + rng.choice(counts[name], self.views, replace=False) for name in names]]
        chosen = chosen[self.share(self.kinds)]
        return PortraitBatch(Rows(chosen.astype(np.int32)), self.boxes[chosen])
