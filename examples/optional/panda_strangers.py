"""The Panda's table with objects that no demonstration or caption shows: eight of PyBullet's random shapes."""

import itertools
from typing import Any

import numpy as np

from .panda import OBJECTS, ON_TABLE, WORDS, PandaEnvironment

# Each has the mean colour of a known object, which is on its table in every episode.
COLORS = {
    "duck": (0.88, 0.71, 0.0),
    "mug": (0.77, 0.15, 0.15),
    "teddy": (0.88, 0.35, 0.35),
    "ball": (0.59, 0.58, 0.58),
    "lego": (0.83, 0.82, 0.33),
    "cube": (0.81, 0.81, 0.81),
    "domino": (0.05, 0.05, 0.05),
    "jenga": (0.33, 0.2, 0.09),
}
NAMES = ("blicket", "dax", "wug", "fep", "toma", "zorp", "kiki", "modi")
STRANGERS = dict(zip(NAMES, COLORS, strict=True))
SIZE, MOST_STEPS_NEARER = 0.09, 30  # at that size they cover about as many pixels as the known objects


class PandaStrangers(PandaEnvironment):
    """Episodes about one stranger, with the stranger `beside` on the table too: by default any other."""

    objects = OBJECTS | {name: (f"random_urdfs/{i:03d}/{i:03d}.urdf", SIZE, 0, 0) for i, name in enumerate(NAMES)}

    def __init__(self, stranger: int, beside: int | None = None) -> None:
        super().__init__([NAMES[stranger]], camera_period=6)  # the published agents look once in six steps
        self._others = [name for name in NAMES if name != NAMES[stranger]] if beside is None else [NAMES[beside]]
        self._is_alone = False
        for name, twin in STRANGERS.items():
            self.physics.changeVisualShape(self.bodies[name], -1, rgbaColor=(*COLORS[twin], 1))

    def company(self, rng: np.random.Generator) -> list[str]:
        chosen = [] if self._is_alone else [STRANGERS[self.target], str(rng.choice(self._others))]
        return list(dict.fromkeys([*chosen, *rng.permutation(WORDS).tolist()]))[: ON_TABLE - 1]

    def photograph(self, rng: np.random.Generator) -> dict[str, Any]:
        """A new table on which it is the only stranger. The open hand is on its way there, and touches nothing."""
        self._is_alone = True
        self.reset(seed=int(rng.integers(2**32, 2**33)))
        for action in itertools.islice(self.script(self.target, rng), rng.integers(MOST_STEPS_NEARER + 1)):
            self.drive(action)
        self._is_alone = False
        return self._observe()
