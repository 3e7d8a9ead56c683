"""Many houses as one Gymnasium `VectorEnv`, stepped and drawn as a batch."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ...data.errors import InputError
from ..domain import Split, split_index
from ..types import OUTCOMES, RUNNING, SUCCESS, TIMEOUT
from .dm_adapter import built_in_world, compiled, parse_actions
from .gym_adapter import SEEDS, GymEnvironment, check_arguments
from .gym_spaces import action_space, observation_space
from .types import STEPS_PER_SECOND, State

UNSEEDED = -1


@cache
def _batched(program: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(jax.vmap(program))


@partial(jax.jit, donate_argnums=0)
def _with_lane(states: State, lane: int, state: State) -> State:
    return jax.tree.map(lambda fields, field: fields.at[lane].set(field), states, state)


class GymVectorEnvironment(VectorEnv):
    """Plays what a `SyncVectorEnv` of `GymEnvironment`s plays. `seed` stands in for that of the first `reset`."""

    metadata = GymEnvironment.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    steps_per_second = STEPS_PER_SECOND

    def __init__(
        self,
        num_envs: int,
        task: str,
        object: str = "drum",
        seed: int | None = None,
        width: int = 64,
        height: int = 48,
        render_mode: str | None = None,
        split: Split = "evaluation",
        max_episode_steps: int | None = None,
    ) -> None:
        check_arguments(task, object, seed, width, height, split)
        for name, count in {"num_envs": num_envs, "max_episode_steps": max_episode_steps}.items():
            if count is not None and count < 1:
                raise InputError(f"{name} must be at least 1, not {count}.")
        self.num_envs, self.task, self.render_mode = num_envs, task, render_mode
        self.single_observation_space, self.single_action_space = observation_space(width, height), action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._world = built_in_world(width, height)
        self._stream, self._subject = split_index(split), (self._world.task_index(task), self._world.kind_index(object))
        self._step_limit = max_episode_steps or np.inf
        self._states: Any = None
        # For each lane: its seed, the number of episodes begun with it, and how the present one stands.
        self._seeds = np.full(num_envs, UNSEEDED) if seed is None else (seed + np.arange(num_envs)) % SEEDS
        self._episodes, self._outcomes = np.zeros(num_envs, int), np.full(num_envs, RUNNING)
        self._ended = np.zeros(num_envs, bool)

    def _begin(self, lanes: np.ndarray) -> None:
        """One lane at a time: building a house costs more than a step, and few lanes need one at once."""
        for lane in np.flatnonzero(lanes).tolist():
            episode = self._stream, int(self._seeds[lane]), int(self._episodes[lane])
            state = compiled(self._world).reset(*episode, *self._subject)
            if self._states is None:
                self._states = jax.tree.map(lambda field: jnp.asarray(np.stack([field] * self.num_envs)), state)
            self._states = _with_lane(self._states, lane, state)
        self._episodes[lanes] += 1
        self._outcomes[lanes], self._ended[lanes] = RUNNING, False

    def _observation(self) -> dict[str, Any]:
        images, texts = _batched(compiled(self._world).observe)(self._states)
        return {"image": np.array(images), "text": tuple(self._world.phrases[text] for text in texts.tolist())}

    def _info(self, lanes: np.ndarray) -> dict[str, Any]:
        names = np.array(OUTCOMES, object)[self._outcomes]
        names[~lanes] = None
        return {"outcome": names, "_outcome": lanes.copy()}

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Lane i gets `seed + i`, or `seed[i]`. `options["reset_mask"]` says which lanes to reset."""
        count = self.num_envs
        seeds: Any = [None] * count if seed is None else seed
        if np.ndim(seeds) == 0:
            seeds = [seeds + lane for lane in range(count)]
        if len(seeds) != count or any(each is not None and (each < 0 or each % 1) for each in seeds):
            raise InputError(f"A seed must be a whole number from 0 up, or a list of {count} such, not {seed}.")
        lanes = np.asarray((options or {}).get("reset_mask", np.ones(count, bool)))
        if (lanes.shape, lanes.dtype) != ((count,), bool):
            raise InputError(f"reset_mask must be {count} booleans, not {lanes}.")
        if self._states is None and not lanes.all():
            raise gymnasium.error.ResetNeeded("The first reset must be of every environment.")
        super().reset(seed=None if seeds[0] is None else int(seeds[0]))
        if UNSEEDED in self._seeds:
            self._seeds = np.random.default_rng().choice(SEEDS, count, replace=False)
        for lane in np.flatnonzero(lanes):
            if seeds[lane] is not None:
                self._seeds[lane], self._episodes[lane] = int(seeds[lane]) % SEEDS, 0
        self._begin(lanes)
        return self._observation(), self._info(lanes)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], Any, Any, Any, dict[str, Any]]:
        """A lane whose episode ended in the last step ignores its action, and begins the next episode."""
        if self._states is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        parsed = parse_actions(actions, self.num_envs)
        self._states, outcomes = _batched(compiled(self._world).step)(self._states, parsed)
        self._outcomes = np.array(outcomes)
        self._begin(self._ended.copy())
        rewards = (self._outcomes == SUCCESS).astype(float)
        terminated = (self._outcomes != RUNNING) & (self._outcomes != TIMEOUT)
        truncated = (self._outcomes == TIMEOUT) | (np.array(self._states.time) >= self._step_limit)
        self._ended = terminated | truncated
        return self._observation(), rewards, terminated, truncated, self._info(np.ones(self.num_envs, bool))

    def render(self) -> tuple[Any, ...]:
        drawn = self.render_mode and self._states is not None
        return tuple(self._observation()["image"]) if drawn else (None,) * self.num_envs
