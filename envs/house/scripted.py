"""Scripted policies: the demonstrator, and the chance baselines that scores are shown beside."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp

from . import demonstrator
from .phrases import FIRST_COLOR, SILENCE, YES
from .render import pixel_shares
from .types import NOTHING, PORTABLES_PER_ROOM, Action, Observation, State
from .world import World


@dataclass(frozen=True)
class Demonstrator:
    world: World
    tours: bool = field(default=False, kw_only=True)
    """Always go on to other rooms. Otherwise it does so only in an episode that cannot be solved in the first."""

    def _asks_presence(self, state: State) -> jax.Array:
        return self.world.task_has(state.goal.task, lambda task: task.finish == "say_presence")

    def start(self, key: jax.Array, state: State) -> demonstrator.Mind:
        target = state.goal.target
        must_tour = (target >= PORTABLES_PER_ROOM[0]) | ((target == NOTHING) & ~self._asks_presence(state))
        return demonstrator.start(key, state, self.tours | must_tour)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        memory, action = jax.vmap(demonstrator.decide, (None, 0, 0, 0))(self.world, memory, state, ids)
        return memory, action, {}


@dataclass(frozen=True)
class Baseline(Demonstrator):
    """The demonstrator, or, when `params` is true, chance.

    Chance lifts a random object of the room as deftly as the demonstrator would, and always guesses one colour, or yes.
    """

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        random_target = (memory.key[:, 0] % PORTABLES_PER_ROOM[0]).astype(jnp.int32)
        goal = state.goal._replace(target=jnp.where(params, random_target, state.goal.target))
        memory, action, _ = super().__call__(None, memory, observation, state._replace(goal=goal), ids)
        guessing = params & (action.speech != SILENCE)
        guess = jnp.where(self._asks_presence(state), YES, FIRST_COLOR)
        return memory, action._replace(speech=jnp.where(guessing, guess, action.speech)), {}


@dataclass(frozen=True)
class RecordedDemonstrator(Demonstrator):
    """Acts with noise, and records each step with the action that the demonstrator chose."""

    noise: float

    def start(self, key: jax.Array, state: State) -> demonstrator.Mind:
        # From close by, a wide top can hide a thing's colour. Where the distance varies, a sure agent answers early.
        distances = demonstrator.STAND_OFF[1], demonstrator.FAR_ANSWER
        answers_from = jax.random.uniform(jax.random.fold_in(key, 2**20 + 1), (), float, *distances)
        return super().start(key, state)._replace(answers_from=answers_from * self.tours)

    def __call__(
        self, params: Any, memory: Any, observation: Observation, state: State, ids: jax.Array
    ) -> tuple[Any, Action, dict[str, Any]]:
        def perturb(key: jax.Array, time: jax.Array, action: Action) -> Action:
            key = jax.random.fold_in(jax.random.split(jax.random.wrap_key_data(key))[1], time)
            return demonstrator.perturb(key, action, self.noise, self.tours)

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
