"""Any Gymnasium or dm_env environment, behind one way to step it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..data.errors import InputError, require
from ..data.spaces import action_fields, nested_action
from .types import OUTCOMES, RUNNING, SUCCESS, TIMEOUT

FAILURE = "failure"  # an ending without reward, where the environment does not say what kind
STEP_LIMIT = 10_000  # so that an environment without a time limit cannot run for ever


class Ending(NamedTuple):
    outcome: str | None  # if the environment said how it ended
    truncated: bool
    reward: float  # of the whole episode
    steps: int


def stated_outcome(info: Mapping[str, Any], timed_out: bool) -> str | None:
    """What the `info` of an episode's last step says of it, if anything."""
    if info.get("outcome") in OUTCOMES[RUNNING + 1 :]:
        return info["outcome"]
    if (success := info.get("is_success", info.get("success"))) is None:
        return None
    return OUTCOMES[SUCCESS] if success else OUTCOMES[TIMEOUT] if timed_out else FAILURE


def checked_return(total: float) -> float:
    if not math.isfinite(total):
        raise InputError(f"The environment gave the reward {total}, and a score needs finite numbers.")
    return total


def check_actions(space: Any, movement: Mapping[str, tuple[int, int]], binned: Mapping[str, Any]) -> None:
    """Refuses an agent that was trained on other actions."""
    theirs = {f.name: "continuous" if f.continuous else (int(f.low), int(f.high)) for f in action_fields(space)[0]}
    ours = {name: "continuous" if name in binned else tuple(bounds) for name, bounds in movement.items()}
    if ours != theirs:
        raise InputError(f"This agent's actions are {ours}, and the environment's {theirs}.")


class Stepper:
    """Plays episodes one after another. A Gymnasium environment is seeded once, at the first."""

    def __init__(self, env: Any, seed: int) -> None:
        self.env, self._is_dm_env = env, hasattr(env, "action_spec")
        if hasattr(env, "num_envs") or not (self._is_dm_env or hasattr(env, "action_space")):
            raise InputError(f"This needs one dm_env or Gymnasium environment, and got a {type(env).__name__}.")
        self.space = env.action_spec() if self._is_dm_env else env.action_space
        self._seed: int | None = seed
        self.observation: Any = None
        self.steps, self._reward = 0, 0.0

    def reset(self) -> None:
        self.observation = self.env.reset().observation if self._is_dm_env else self.env.reset(seed=self._seed)[0]
        self._seed, self.steps, self._reward = None, 0, 0.0

    def action_of(self, flat: Mapping[str, Any]) -> Any:
        return nested_action(self.space, flat)

    def step(self, action: Any) -> Ending | None:
        """Returns how the episode ended, if it did."""
        if self._is_dm_env:
            timestep = self.env.step(action)
            self.observation, reward, ended = timestep.observation, timestep.reward, timestep.last()
            truncated, stated = ended and bool(timestep.discount), None
        else:
            self.observation, reward, terminated, truncated, info = self.env.step(action)
            ended, truncated = terminated or truncated, truncated and not terminated
            stated = stated_outcome(info, not terminated)
        self.steps, self._reward = self.steps + 1, checked_return(self._reward + float(reward or 0))
        if not ended and self.steps < STEP_LIMIT:
            return None
        return Ending(stated, bool(truncated or not ended), self._reward, self.steps)


def outcomes_of(endings: Sequence[Ending]) -> list[str | None]:
    """Where the environment does not say, a return tells success from failure only if every return is 0 or 1."""
    is_binary = {ending.reward for ending in endings} <= {0, 1}

    def outcome(ending: Ending) -> str | None:
        if is_binary and ending.reward:
            return OUTCOMES[SUCCESS]
        return OUTCOMES[TIMEOUT] if ending.truncated else FAILURE if is_binary else None

    return [ending.outcome or outcome(ending) for ending in endings]


def gymnasium_environment(name: str) -> Any:
    """The environment with this id. MiniGrid's are registered first."""
    gymnasium = require("gymnasium", extra="gymnasium")
    if name.startswith(("BabyAI-", "MiniGrid-")):
        require("minigrid", extra="babyai")
    try:
        return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(
            f"Gymnasium cannot make {name}: {error} If a module registers it, write it as module:{name.split(':')[-1]}."
        ) from None
