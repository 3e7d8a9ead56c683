"""MiniGrid's levels, as an agent that learns from pixels meets them."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from minigrid.wrappers import RGBImgObsWrapper, RGBImgPartialObsWrapper

from ...data.observations import thumbnail
from ..types import OUTCOMES, WRONG_OBJECT

TILE_SIZE = 8
SAMPLED_LEVELS = 16


def quiet_reset(env: Any, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
    """Levels print while they are generated, and standard output is for results."""
    with contextlib.redirect_stdout(io.StringIO()):
        return env.reset(seed=seed)


class Quiet(gymnasium.Wrapper):
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return quiet_reset(self.env, seed)


class Scored(Quiet):
    """A success is worth 1 however long it took, so that the mean reward is BabyAI's success rate."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        succeeded, level = float(reward) > 0, self.unwrapped
        if terminated and not succeeded and getattr(level, "carrying", None):
            info = info | {"outcome": OUTCOMES[WRONG_OBJECT]}
        return observation, float(succeeded), terminated, truncated, info


def _keeps_rewards(env: Any) -> bool:
    if env is env.unwrapped:
        return True
    is_plain = isinstance(env, gymnasium.ObservationWrapper) or type(env).__module__ == "gymnasium.wrappers.common"
    return is_plain and _keeps_rewards(env.env)


def _distance(env: Any, opening: Sequence[int]) -> float:
    frames = [quiet_reset(env, seed)[0]["image"] for seed in range(SAMPLED_LEVELS)]
    return float(np.abs(np.subtract(thumbnail(np.stack(frames)), opening)).mean())


def for_agent(env: Any, side: int, wrappers: Sequence[str] | None = None, opening: Sequence[int] = ()) -> gymnasium.Env:
    """Scores a level, and draws it in pixels if it is still a symbolic grid and the agent's frames are larger.

    The view is that of training's `wrappers`. If they are not known, it is the one that looks more like its `opening`.
    """
    level, spaces = env.unwrapped, getattr(env.observation_space, "spaces", {})
    if "image" in spaces and spaces["image"].shape[0] == level.agent_view_size != side:
        cells = {RGBImgPartialObsWrapper: level.agent_view_size, RGBImgObsWrapper: level.width}
        views = [view(env, tile_size=side // count) for view, count in cells.items() if side % count == 0]
        views = [view for view in views if type(view).__name__ in (wrappers or ())] or views
        is_open = len(views) > 1 and opening
        env = min(views, key=lambda view: _distance(view, opening)) if is_open else next(iter(views), env)
    return Scored(env) if _keeps_rewards(env) else Quiet(env)
