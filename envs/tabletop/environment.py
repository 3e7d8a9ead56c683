"""The tabletop in Gymnasium. Its observations have LeRobot's keys."""

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ...data.errors import InputError
from ..shared_text import SharedText
from ..types import OUTCOMES, RUNNING, SUCCESS, TIMEOUT
from .generator import draw_kinds, draw_layout
from .kinds import KINDS, NAMES, Kind
from .model import CAMERAS, SIDE
from .simulation import Simulation
from .tasks import TIME_LIMIT, WORDINGS, Goal, outcome

IMAGES, STATE, TASK = "observation.images.", "observation.state", "task"
ACTION_LOW, ACTION_HIGH = (-1, -1, -1, 0), (1, 1, 1, 1)


class TabletopEnvironment(gymnasium.Env):
    """Without a `task` or an `object`, each episode draws its own."""

    kinds: tuple[Kind, ...] = KINDS

    def __init__(self, task: str | None = None, object: str | None = None) -> None:
        for what, value, choices in (("task", task, WORDINGS), ("object", object, NAMES)):
            if value not in (None, *choices):
                raise InputError(f"There is no {what} {value!r}: choose from {', '.join(choices)}.")
        self._tasks, self._objects = [task] if task else list(WORDINGS), [object] if object else NAMES
        self.simulation, image = Simulation(self.kinds), spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        others = {STATE: spaces.Box(-1, 1, (4,)), TASK: SharedText(80, charset=string.printable)}
        self.observation_space = spaces.Dict({**{IMAGES + name: image for name in CAMERAS}, **others})
        self.action_space = spaces.Box(np.array(ACTION_LOW, np.float32), np.array(ACTION_HIGH, np.float32))

    def _observe(self) -> dict[str, Any]:
        images = {IMAGES + name: image for name, image in self.simulation.images().items()}
        return {**images, STATE: self.simulation.state(), TASK: self._instruction}

    def _draw_kinds(self, rng: np.random.Generator, names: Any) -> np.ndarray:
        """The table is drawn first, so nothing on it tells which object is meant."""
        while NAMES[(kinds := draw_kinds(rng))[0]] not in names:
            pass
        return kinds

    def begin(self, rng: np.random.Generator, names: Any) -> dict[str, Any]:
        """An episode about one of `names`."""
        return self.lay(rng, self._draw_kinds(rng, names))

    def lay(self, rng: np.random.Generator, kinds: np.ndarray) -> dict[str, Any]:
        """An episode about the first of `kinds`."""
        self.goal, self._steps = Goal(str(rng.choice(self._tasks)), 0), 0
        self._instruction = str(rng.choice(WORDINGS[self.goal.task])).format(self.kinds[kinds[0]].name)
        self.simulation.reset(draw_layout(rng, kinds))
        self.scene = self.simulation.scene()
        return self._observe()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.begin(self.np_random, self._objects), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (len(ACTION_LOW),) or not np.isfinite(action).all():
            raise InputError(f"An action is {len(ACTION_LOW)} finite numbers, and got {action!r}.")
        self.simulation.step(np.asarray(action))
        self.scene, self._steps = self.simulation.scene(), self._steps + 1
        ending = outcome(self.scene, self.goal) or (TIMEOUT if self._steps >= TIME_LIMIT else RUNNING)
        info = {"outcome": OUTCOMES[ending], "is_success": ending == SUCCESS}
        return self._observe(), float(ending == SUCCESS), ending not in (RUNNING, TIMEOUT), ending == TIMEOUT, info
