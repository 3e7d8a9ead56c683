"""A trained agent's choice of action, as a pure function over a batch of lanes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..data.vocabulary import END, UNKNOWN
from .networks.agent import ANSWERING, Agent, Percept
from .networks.lstm import Memory
from .update import Params, cast


class ActorState(NamedTuple):
    key: jax.Array  # as raw data
    time: jax.Array
    memory: Memory
    plan: jax.Array  # [action, field]: the movements chosen at the last observation


class Decision(NamedTuple):
    movement: jax.Array  # [lane, field]: choices that count up from zero, and continuous numbers in their own units
    speech: jax.Array  # [lane, length] tokens: END first is silence
    percept: Percept


def start_episode(agent: Agent, key: jax.Array) -> ActorState:
    """The state of one lane."""
    return ActorState(jax.random.key_data(key), jnp.int32(0), agent.blank_memory(), agent.blank_plan())


def _answer(agent: Agent, params: Params, percept: Percept, length: int) -> jax.Array:
    """Greedy. Most steps are silent, so a whole answer is decoded only if some lane begins one."""
    start = jnp.zeros((len(percept.thought), 1), jnp.int32)
    logits = agent.bind({"params": params}).speech_logits(percept, ANSWERING, start)[:, 0]
    speaks = logits.at[:, UNKNOWN].set(-jnp.inf).argmax(axis=-1) != END
    silence = jnp.full((len(start), length), END, jnp.int32)

    def decode() -> jax.Array:
        speech = agent.bind({"params": params}).speak(percept, ANSWERING, length)
        return jnp.where(speaks[:, None], speech, silence)

    return jax.lax.cond(speaks.any(), decode, lambda: silence)


def act(
    agent: Agent,
    params: Params,
    state: ActorState,
    image: jax.Array,
    text: jax.Array,
    speech_length: int,
    temperature: float,
    learned: jax.Array | None = None,
    sensed: jax.Array | None = None,
) -> tuple[ActorState, Decision]:
    """Samples movement and speaks greedily. Between observations it plays out its plan in silence.

    `learned` is `[lane, word, cell]`: the log-probability that a cell shows each word beyond the network's vocabulary.
    `sensed` is the world's state, such as a robot's joints.
    """
    bound = agent.bind({"params": (params := cast(params, agent.config.dtype))})
    first = state.time[:, None] == 0
    memory, percept = bound.perceive(state.memory, image[:, None], text[:, None], first, learned, sensed)
    phase = state.time % agent.config.actions_per_observation
    observing = phase[:, None] == 0
    keys = jax.vmap(jax.random.fold_in)(jax.random.wrap_key_data(state.key), state.time)
    plan = jnp.where(observing[..., None], bound.plan(percept, sensed, keys, temperature), state.plan)
    memory = jax.tree.map(lambda new, old: jnp.where(observing, new, old), memory, state.memory)
    speech = jnp.where(observing, _answer(agent, params, percept, speech_length), END)
    decision = Decision(plan[jnp.arange(len(plan)), phase], speech, percept)
    return ActorState(state.key, state.time + 1, memory, plan), decision
