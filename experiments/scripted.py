"""Scripted policies: the demonstrator, and the chance baselines that scores are shown beside."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from ..envs import demonstrator
from ..envs.render import pixel_shares
from ..envs.types import Action, Observation, State
from ..envs.world import World


@dataclass(frozen=True)
class Demonstrator:
    world: World

    def start(self, key: jax.Array, state: State) -> demonstrator.Mind:
        return demonstrator.start(key, state)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        memory, action = jax.vmap(demonstrator.decide, (None, 0, 0, 0))(self.world, memory, state, ids)
        return memory, action, {}


@dataclass(frozen=True)
class RecordedDemonstrator(Demonstrator):
    """Acts with noise, and records each step with the action that the demonstrator chose."""

    noise: float

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        def perturb(key: jax.Array, time: jax.Array, action: Action) -> Action:
            key = jax.random.fold_in(jax.random.split(jax.random.wrap_key_data(key))[1], time)
            return demonstrator.perturb(key, action, self.noise)

        memory, chosen, _ = super().__call__(params, memory, observation, state, ids)
        executed = jax.vmap(perturb)(memory.key, state.time, chosen)
        record = {
            "observation": observation,
            "chosen": chosen,
            "executed": executed,
            "state": state,
            "shares": jax.vmap(pixel_shares)(ids).astype(jnp.float16),
        }
        return memory, executed, record
