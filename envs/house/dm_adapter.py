"""The world as a `dm_env.Environment`, with text in and text out."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import dm_env
import jax
import numpy as np
from dm_env import specs

from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ..domain import Split, split_index
from ..outcomes import RUNNING, SUCCESS, TIMEOUT
from .phrases import answer_of
from .types import MOVEMENT_RANGES, STEPS_PER_SECOND, Action, Observation, State
from .world import World, check_seed, episode_key


@cache
def _compiled(world: World) -> tuple[Callable[..., Any], ...]:
    def reset(stream: int, seed: int, episode: int, task: int, kind: int) -> State:
        return world.reset(episode_key(stream, seed, episode), task, kind)

    return lightly_jit(reset), jax.jit(world.step), jax.jit(lambda state: world.observe(state)[0])


def parse_action(action: Mapping[str, Any]) -> Action:
    """Checks an action as users write it. A field that is left out means doing nothing."""
    if unknown := set(action) - {"text", *MOVEMENT_RANGES}:
        raise InputError(f"An action has no field {min(unknown)!r}: use text, {', '.join(MOVEMENT_RANGES)}.")
    numbers = []
    for name, (low, high) in MOVEMENT_RANGES.items():
        value = np.asarray(action.get(name, 0))
        if value.size != 1 or value.item() not in range(low, high + 1):
            raise InputError(f"An action's {name} must be a whole number from {low} to {high}, not {value}.")
        numbers.append(value.item())
    text = np.asarray(action.get("text", ""), object)
    if text.size != 1 or not isinstance(text.item(), str):
        raise InputError(f"An action's text must be one string, not {text.tolist()!r}.")
    return Action(*np.array([*numbers, answer_of(text.item())], np.int32))


class Environment(dm_env.Environment):
    """One task about one object. Its nth episode is episode n of a batched evaluation with the same seed."""

    steps_per_second = STEPS_PER_SECOND

    def __init__(self, world: World, task: str, object: str, seed: int = 0, *, split: Split = "evaluation") -> None:
        check_seed(seed)
        self.world, self.task = world, task
        self.state: State | None = None
        self.outcome = RUNNING
        self._subject = world.task_index(task), world.kind_index(object)
        self._houses, self._episodes = (split_index(split), seed), 0
        self._reset, self._step, self._observe = _compiled(world)

    def observation(self) -> dict[str, Any]:
        observation: Observation = self._observe(self.state)
        return {"image": np.array(observation.image), "text": self.world.phrases[int(observation.text)]}

    def reset(self) -> dm_env.TimeStep:
        self.state, self.outcome = self._reset(*self._houses, self._episodes, *self._subject), RUNNING
        self._episodes += 1
        return dm_env.restart(self.observation())

    def step(self, action: Mapping[str, Any]) -> dm_env.TimeStep:
        if self.state is None or self.outcome != RUNNING:
            return self.reset()
        self.state, outcome = self._step(self.state, parse_action(action))
        self.outcome = int(outcome)
        ending = {RUNNING: dm_env.transition, TIMEOUT: dm_env.truncation}.get(self.outcome, dm_env.termination)
        return ending(float(self.outcome == SUCCESS), self.observation())

    def observation_spec(self) -> dict[str, specs.Array]:
        image = specs.Array((self.world.height, self.world.width, 3), np.uint8, "image")
        return {"image": image, "text": specs.StringArray((), name="text")}

    def action_spec(self) -> dict[str, specs.Array]:
        movement = {name: specs.BoundedArray((), np.int32, *bounds, name) for name, bounds in MOVEMENT_RANGES.items()}
        return {**movement, "text": specs.StringArray((), name="text")}


@cache
def _built_in_world(width: int, height: int) -> World:
    return World(width, height)


def make(
    task: str, object: str = "drum", seed: int = 0, *, width: int = 64, height: int = 48, split: Split = "evaluation"
) -> Environment:
    """An environment for `task`, such as `lift` or `ask_color`, about the object with that plain name.

    Each `split` has houses of its own, so train in `training`, and keep `evaluation` for scores.
    """
    return Environment(_built_in_world(width, height), task, object, seed, split=split)
