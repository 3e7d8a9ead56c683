"""The world as a Gymnasium environment, over the dm_env one."""

import string
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..domain import Split
from ..outcomes import OUTCOMES, RUNNING, TIMEOUT
from . import dm_adapter
from .tasks import TASKS
from .types import MOVEMENT_RANGES, STEPS_PER_SECOND

MAX_CHARACTERS = 200


def _text_space() -> spaces.Text:
    return spaces.Text(MAX_CHARACTERS, min_length=0, charset=f"{string.ascii_letters}{string.digits} .,?!'-…")


def observation_space(width: int, height: int) -> spaces.Dict:
    return spaces.Dict(image=spaces.Box(0, 255, (height, width, 3), np.uint8), text=_text_space())


def action_space() -> spaces.Dict:
    movement = {name: spaces.Discrete(high - low + 1, start=low) for name, (low, high) in MOVEMENT_RANGES.items()}
    return spaces.Dict([*movement.items(), ("text", _text_space())])


class GymEnvironment(gymnasium.Env):
    """`reset(seed=s)` starts the first episode of `make(task, object, s)`, and each plain `reset()` the next."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": STEPS_PER_SECOND}  # noqa: RUF012
    steps_per_second = STEPS_PER_SECOND

    def __init__(
        self,
        task: str,
        object: str = "drum",
        seed: int = 0,
        width: int = 64,
        height: int = 48,
        render_mode: str | None = None,
        split: Split = "evaluation",
    ) -> None:
        self._make = lambda seed: dm_adapter.make(task, object, seed, width=width, height=height, split=split)
        self._env = self._make(seed)
        self.task, self.render_mode = task, render_mode
        self.observation_space, self.action_space = observation_space(width, height), action_space()

    def _info(self) -> dict[str, Any]:
        return {"outcome": OUTCOMES[self._env.outcome]}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._env = self._make(seed % 2**31)
        return self._env.reset().observation, self._info()

    def step(self, action: Mapping[str, Any]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Once the episode has ended, the world stands still until `reset`."""
        env = self._env
        if env.state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        reward, observation = env.step(action)[1::2] if env.outcome == RUNNING else (0.0, env.observation())
        return observation, reward, env.outcome not in (RUNNING, TIMEOUT), env.outcome == TIMEOUT, self._info()

    def render(self) -> Any:
        return self._env.observation()["image"] if self.render_mode and self._env.state is not None else None


def gymnasium_id(task: str) -> str:
    return f"innerspeech/{task.title().replace('_', '')}-v0"


for _task in TASKS:
    gymnasium.register(gymnasium_id(_task.name), f"{__name__}:GymEnvironment", kwargs={"task": _task.name})
