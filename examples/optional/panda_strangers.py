"""The Panda's table with objects that no demonstration or caption shows: eight of PyBullet's random shapes."""

import itertools
from typing import Any

import numpy as np

from .panda import OBJECTS, ON_TABLE, WORDS, PandaEnvironment

# Each has the colour of a known object, which is always on its table too.
COLORS = {
    "duck": (0.95, 0.8, 0.1),
    "mug": (1.0, 0.2, 0.2),
    "lego": (0.95, 0.75, 0.1),
    "teddy": (0.95, 0.75, 0.75),
    "ball": (0.9, 0.9, 0.9),
    "jenga": (0.75, 0.6, 0.4),
}
NAMES = ("blicket", "dax", "wug", "fep", "toma", "zorp", "kiki", "modi")
STRANGERS = dict(zip(NAMES, itertools.cycle(COLORS)))
SIZE, MOST_STEPS_NEARER = 0.06, 30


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
        stranger = [] if self._is_alone else [str(rng.choice(self._others))]
        return list(dict.fromkeys([STRANGERS[self.target], *stranger, *rng.permutation(WORDS).tolist()]))[
            : ON_TABLE - 1
        ]

    def photograph(self, rng: np.random.Generator) -> dict[str, Any]:
        """A new table on which it is the only stranger. The open hand is on its way there, and touches nothing."""
        self._is_alone = True
        self.reset(seed=int(rng.integers(2**32, 2**33)))
        for action in itertools.islice(self.script(self.target, rng), rng.integers(MOST_STEPS_NEARER + 1)):
            self.drive(action)
        self._is_alone = False
        return self._observe()
