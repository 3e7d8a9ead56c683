"""The world as a Gymnasium environment, over the dm_env one."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

import gymnasium
import jax

from ...data.errors import InputError
from ..domain import Split, split_index
from ..keys import check_seed
from ..types import OUTCOMES, RUNNING, TIMEOUT
from . import dm_adapter
from .gym_spaces import action_space, observation_space
from .types import STEPS_PER_SECOND
from .world import World

SEEDS = 2**31
_forked_from_jax = False


def _note_fork() -> None:
    """JAX has no public way to ask whether it has started, but from then on it refuses another number of devices."""
    global _forked_from_jax
    devices = jax.config.values["jax_num_cpu_devices"]
    try:
        jax.config.update("jax_num_cpu_devices", abs(devices) + 1)
        jax.config.update("jax_num_cpu_devices", devices)
    except RuntimeError:
        _forked_from_jax = True


if hasattr(os, "register_at_fork"):  # Windows never forks
    os.register_at_fork(after_in_child=_note_fork)


@cache
def _check_names(task: str, object: str, width: int, height: int) -> None:
    def look_up() -> tuple[int, int]:
        world = World(width, height)
        return world.task_index(task), world.kind_index(object)

    jax.eval_shape(look_up)  # only traced, since a world's real arrays would start JAX


def check_arguments(task: str, object: str, seed: int | None, width: int, height: int, split: Split) -> None:
    """The checks of `make`, without starting JAX: `AsyncVectorEnv` makes one environment, and then forks."""
    _check_names(task, object, width, height)
    check_seed(seed or 0)
    split_index(split)


class GymEnvironment(gymnasium.Env):
    """`reset(seed=s)` starts the first episode of `make(task, object, s)`, and each plain `reset()` the next.

    Where no seed is given, here or to `reset`, one is drawn.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": STEPS_PER_SECOND}  # noqa: RUF012
    steps_per_second = STEPS_PER_SECOND
    _env: dm_adapter.Environment  # from the first reset on

    def __init__(
        self,
        task: str,
        object: str = "drum",
        seed: int | None = None,
        width: int = 64,
        height: int = 48,
        render_mode: str | None = None,
        split: Split = "evaluation",
    ) -> None:
        check_arguments(task, object, seed, width, height, split)
        self.task, self.render_mode = task, render_mode
        self._options: dict[str, Any] = {"object": object, "width": width, "height": height, "split": split}
        self._first_seed, self._started = seed, False
        self.observation_space, self.action_space = observation_space(width, height), action_space()

    def _info(self) -> dict[str, Any]:
        return {"outcome": OUTCOMES[self._env.outcome]}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if _forked_from_jax:
            raise InputError(
                "This process was forked after JAX had started, so it would hang. Call `make_vec` without a "
                '`vectorization_mode`, which is faster too, or give it `vector_kwargs={"context": "spawn"}`.'
            )
        super().reset(seed=seed)
        if seed is None and not self._started:
            seed = int(self.np_random.integers(SEEDS)) if self._first_seed is None else self._first_seed
        if seed is not None:
            self._env, self._started = dm_adapter.make(self.task, seed=seed % SEEDS, **self._options), True
        return self._env.reset().observation, self._info()

    def step(self, action: Mapping[str, Any]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Once the episode has ended, the world stands still until `reset`."""
        if not self._started:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        env = self._env
        reward, observation = env.step(action)[1::2] if env.outcome == RUNNING else (0.0, env.observation())
        return observation, reward, env.outcome not in (RUNNING, TIMEOUT), env.outcome == TIMEOUT, self._info()

    def render(self) -> Any:
        return self._env.observation()["image"] if self.render_mode and self._started else None
