"""MiniGrid's levels, as an agent that learns from pixels meets them."""

import contextlib
import io
from typing import Any

import gymnasium
from minigrid.wrappers import RGBImgPartialObsWrapper

from ..types import OUTCOMES, WRONG_OBJECT

TILE_SIZE = 8


def quiet_reset(env: Any, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
    """Levels print while they are generated, and standard output is for results."""
    with contextlib.redirect_stdout(io.StringIO()):
        return env.reset(seed=seed)


class Scored(gymnasium.Wrapper):
    """A success is worth 1 however long it took, so that the mean reward is BabyAI's success rate."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return quiet_reset(self.env, seed)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        succeeded, level = float(reward) > 0, self.unwrapped
        if terminated and not succeeded and getattr(level, "carrying", None):
            info = info | {"outcome": OUTCOMES[WRONG_OBJECT]}
        return observation, float(succeeded), terminated, truncated, info


def for_agent(env: Any, side: int) -> gymnasium.Env:
    """Scores a level, and draws it in pixels if it is still a symbolic grid and the agent's frames are larger."""
    cells, spaces = env.unwrapped.agent_view_size, getattr(env.observation_space, "spaces", {})
    if "image" in spaces and spaces["image"].shape[0] == cells != side and side % cells == 0:
        env = RGBImgPartialObsWrapper(env, tile_size=side // cells)
    return Scored(env)
