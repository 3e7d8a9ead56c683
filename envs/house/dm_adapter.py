"""The world as a `dm_env.Environment`, with text in and text out."""

import copy
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, Self

import dm_env
import jax
import numpy as np
from dm_env import specs

from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ..domain import Split, split_index
from ..keys import check_seed, episode_key
from ..types import RUNNING, SUCCESS, TIMEOUT
from .phrases import answer_of
from .types import MOVEMENT_RANGES, STEPS_PER_SECOND, Action, Observation, State
from .world import World


class Programs(NamedTuple):
    reset: Callable[[int, int, int, int, int], State]  # from a stream, a seed, an episode's number, a task and a kind
    step: Callable[[State, Action], tuple[State, jax.Array]]
    observe: Callable[..., Observation]


@cache
def compiled(world: World) -> Programs:
    def reset(stream: int, seed: int, episode: int, task: int, kind: int) -> State:
        return world.reset(episode_key(stream, seed, episode), task, kind)

    return Programs(lightly_jit(reset), jax.jit(world.step), jax.jit(lambda state: world.observe(state)[0]))


def parse_actions(actions: Mapping[str, Any], lanes: int) -> Action:
    """Checks actions as users write them, with a value for each lane. A field that is left out means doing nothing."""
    if unknown := set(actions) - {"text", *MOVEMENT_RANGES}:
        raise InputError(f"An action has no field {min(unknown)!r}: use text, {', '.join(MOVEMENT_RANGES)}.")
    each = f" for each of {lanes} environments" if lanes > 1 else ""
    fields = []
    for name, (low, high) in MOVEMENT_RANGES.items():
        given = np.asarray(actions.get(name, [0] * lanes))
        numbers = given.ravel().tolist()
        if len(numbers) != lanes or not all(number in range(low, high + 1) for number in numbers):
            raise InputError(f"An action's {name} must be a whole number from {low} to {high}{each}, not {given}.")
        fields.append(numbers)
    texts = np.asarray(actions.get("text", [""] * lanes), object)
    if texts.size != lanes or not all(isinstance(text, str) for text in texts.flat):
        raise InputError(f"An action's text must be one string{each}, not {texts.tolist()!r}.")
    return Action(*np.array([*fields, list(map(answer_of, texts.flat))], np.int32))


def parse_action(action: Mapping[str, Any]) -> Action:
    return Action(*(field[0] for field in parse_actions(action, 1)))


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

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The world is shared, since it never changes and a copy of it would be compiled anew."""
        twin = memo[id(self)] = copy.copy(self)
        memo[id(self.world)] = self.world
        twin.__dict__ = copy.deepcopy(self.__dict__, memo)
        return twin

    def observation(self) -> dict[str, Any]:
        observation = compiled(self.world).observe(self.state)
        return {"image": np.array(observation.image), "text": self.world.phrases[int(observation.text)]}

    def reset(self) -> dm_env.TimeStep:
        self.state, self.outcome = compiled(self.world).reset(*self._houses, self._episodes, *self._subject), RUNNING
        self._episodes += 1
        return dm_env.restart(self.observation())

    def step(self, action: Mapping[str, Any]) -> dm_env.TimeStep:
        if self.state is None or self.outcome != RUNNING:
            return self.reset()
        self.state, outcome = compiled(self.world).step(self.state, parse_action(action))
        self.outcome = int(outcome)
        ending = {RUNNING: dm_env.transition, TIMEOUT: dm_env.truncation}.get(self.outcome, dm_env.termination)
        return ending(float(self.outcome == SUCCESS), self.observation())

    def observation_spec(self) -> dict[str, specs.Array]:
        image = specs.Array((self.world.height, self.world.width, 3), np.uint8, "image")
        return {"image": image, "text": specs.StringArray((), name="text")}

    def action_spec(self) -> dict[str, specs.Array]:
        movement = {name: specs.BoundedArray((), np.int32, *bounds, name) for name, bounds in MOVEMENT_RANGES.items()}
        return {**movement, "text": specs.StringArray((), name="text")}


class _BuiltInWorld(World):
    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as its size, so that unpickling finds what is already compiled."""
        return built_in_world, (self.width, self.height)


@cache
def built_in_world(width: int, height: int) -> World:
    return _BuiltInWorld(width, height)


def make(
    task: str, object: str = "drum", seed: int = 0, *, width: int = 64, height: int = 48, split: Split = "evaluation"
) -> Environment:
    """An environment for `task`, such as `lift` or `ask_color`, about the object with that plain name.

    Each `split` has houses of its own, so train in `training`, and keep `evaluation` for scores.
    """
    return Environment(built_in_world(width, height), task, object, seed, split=split)
