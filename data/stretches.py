"""Ascending whole numbers as their unbroken stretches, which is how a table's details hold them."""

from collections.abc import Sequence

import numpy as np


def stretches_of(numbers: np.ndarray) -> list[tuple[int, int]]:
    """The first of each, and the one after its last."""
    parts = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def numbers_in(stretches: Sequence[Sequence[int]]) -> np.ndarray:
    return np.concatenate([np.arange(0), *(np.arange(*stretch) for stretch in stretches)])
