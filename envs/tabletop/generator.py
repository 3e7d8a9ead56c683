"""Draws what is on a table, and where."""

from typing import NamedTuple

import numpy as np

from .kinds import ALL_KINDS, COLORS, KINDS
from .model import SLOTS

LOW, HIGH = (-0.2, -0.15), (0.2, 0.1)  # of an object's centre
SPACING = 0.125  # which leaves room for a finger between two objects
BOWL_LOW, BOWL_HIGH = (-0.16, 0.25), (0.16, 0.27)  # behind the objects, so that it hides none
HAND_LOW, HAND_HIGH = (-0.08, -0.06, 0.19), (0.08, 0.06, 0.22)
TINT = 0.04


class Layout(NamedTuple):
    kinds: np.ndarray  # [object], as indices
    places: np.ndarray  # [object, 2]
    angles: np.ndarray
    colors: np.ndarray  # [object, 3]
    table_color: np.ndarray
    bowl: np.ndarray
    hand: np.ndarray


def draw_kinds(rng: np.random.Generator) -> np.ndarray:
    """Four or five different ones, of which at least two share a colour."""
    first, *others = rng.permutation(len(KINDS))
    twin = next(kind for kind in others if KINDS[kind].color == KINDS[first].color)
    others.remove(twin)
    return rng.permutation([first, twin, *others[: rng.integers(SLOTS - 3, SLOTS - 1)]])


def _places(rng: np.random.Generator, count: int) -> np.ndarray:
    while True:
        tries = rng.uniform(LOW, HIGH, (256, count, 2))
        gaps = np.linalg.norm(tries[:, :, None] - tries[:, None], axis=-1) + np.eye(count)
        for places in tries[gaps.min(axis=(1, 2)) >= SPACING]:
            return places


def draw_layout(rng: np.random.Generator, kinds: np.ndarray) -> Layout:
    colors = np.array([COLORS[ALL_KINDS[kind].color] for kind in kinds]) + rng.uniform(-TINT, TINT, (len(kinds), 3))
    return Layout(
        kinds,
        _places(rng, len(kinds)),
        rng.uniform(0, 2 * np.pi, len(kinds)),
        colors,
        rng.uniform(0.85, 1.15) * np.array([0.58, 0.52, 0.44]) + rng.uniform(-TINT, TINT, 3),
        rng.uniform(BOWL_LOW, BOWL_HIGH),
        rng.uniform(HAND_LOW, HAND_HIGH),
    )
