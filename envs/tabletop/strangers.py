"""The tabletop with kinds of object that no demonstration or caption shows, for teaching an agent their names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...data.phrases import is_named
from .environment import IMAGES, TabletopEnvironment
from .kinds import ALL_KINDS, KINDS, STRANGERS
from .model import SLOTS
from .tasks import Goal, scripted_action

MOST_STEPS_NEARER = 5  # of the open hand, before a photo


def _kinds_beside(rng: np.random.Generator, first: int, stranger: int | None) -> np.ndarray:
    """The first kind, a known one of its colour, any further stranger, and known ones to make four or five."""
    twin = rng.choice([index for index, kind in enumerate(KINDS) if kind.color == ALL_KINDS[first].color])
    kinds = [first, twin, *([] if stranger is None else [stranger]), *rng.permutation(len(KINDS))]
    return np.array(list(dict.fromkeys(kinds))[: rng.integers(SLOTS - 1, SLOTS + 1)])


class Strangers(TabletopEnvironment):
    """Episodes about `STRANGERS[stranger]`, with the stranger `beside` on the table too: by default any other."""

    kinds = ALL_KINDS

    def __init__(self, task: str | None = None, stranger: int = 0, beside: int | None = None) -> None:
        super().__init__(task)
        self.stranger, self._beside = stranger, beside

    def _draw_kinds(self, rng: np.random.Generator, names: Any) -> np.ndarray:
        other = self.stranger + int(rng.integers(1, len(STRANGERS))) if self._beside is None else self._beside
        return _kinds_beside(rng, len(KINDS) + self.stranger, len(KINDS) + other % len(STRANGERS))

    def photograph(self, rng: np.random.Generator) -> dict[str, Any]:
        """A new table on which it is the only stranger. The open hand is on its way there, and touches nothing."""
        observation = self.lay(rng, _kinds_beside(rng, len(KINDS) + self.stranger, None))
        for _ in range(rng.integers(MOST_STEPS_NEARER + 1)):
            observation = self.step(scripted_action(self.scene, self.goal) * (1, 1, 1, 0))[0]
        return observation

    def clicks(self) -> dict[str, tuple[float, float] | None]:
        """Where each camera shows its middle, if it does."""
        return {IMAGES + name: at for name, at in self.simulation.pixels_of(self.scene["positions"][0]).items()}


class Sandbox(Strangers):
    """For a person, who puts down strangers one after another, and says what is to be done."""

    strangers = len(STRANGERS)

    def __init__(self) -> None:
        super().__init__(stranger=-1)

    def _draw_kinds(self, rng: np.random.Generator, names: Any) -> np.ndarray:
        if self.stranger < 0:
            return TabletopEnvironment._draw_kinds(self, rng, names)
        return _kinds_beside(rng, len(KINDS) + self.stranger, len(KINDS) + self.stranger - 1 if self.stranger else None)

    def follow(self, instruction: str, taught: Mapping[str, int]) -> bool:
        """Judges the episode by this instruction, if that names one object of the table. `taught` names strangers."""
        names = {kind.name: index for index, kind in enumerate(KINDS)} | {w: len(KINDS) + i for w, i in taught.items()}
        named = {kind for name, kind in names.items() if is_named(name, instruction)}
        slots = [slot for slot, kind in enumerate(self.scene["kinds"]) if kind in named]
        task = "put_in_bowl" if is_named("bowl", instruction) else "pick_up"
        self.goal, self._steps = Goal(task, slots[0] if slots else 0), 0
        return len(slots) == 1
