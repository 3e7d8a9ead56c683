"""Synthetic captions of a table. Each is about one or two of its objects, chosen at random."""

import random

import numpy as np

from .kinds import KINDS
from .simulation import ABSENT

ALONE = ("{}", "i see {}", "there is {} on the table")
TOGETHER = ("{} and {}", "i see {} and {}")


def describe(scene: np.ndarray, rng: random.Random) -> str:
    def phrase(slot: int) -> str:
        kind = KINDS[scene["kinds"][slot]]
        return f"the {kind.color} {kind.name}" if rng.random() < 0.5 else f"the {kind.name}"

    first, second = rng.sample(np.flatnonzero(scene["kinds"] != ABSENT).tolist(), 2)
    if scene["held"][first]:
        return f"the gripper holds {phrase(first)}"
    if rng.random() < 0.5:
        return rng.choice(TOGETHER).format(phrase(first), phrase(second))
    return rng.choice(ALONE).format(phrase(first))
