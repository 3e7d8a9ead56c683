"""A trained agent's choice of action, as a pure function over a batch of lanes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..data.vocabulary import END, UNKNOWN
from .config import ActingConfig
from .networks.agent import ANSWERING, Agent, Memory, Percept
from .update import Params, cast

SURE_ANSWER = 0.8  # the share of all that it might say, which a wary agent wants before it speaks


class ActorState(NamedTuple):
    key: jax.Array  # as raw data
    time: jax.Array
    memory: Memory
    plan: jax.Array  # [action, field]: the movements chosen at the last observation
    last_seen: jax.Array  # a checksum of the last observation
    unchanged: jax.Array  # steps for which it has stayed the same


class Decision(NamedTuple):
    movement: jax.Array  # [lane, field], counting up from each field's lowest choice or bin
    speech: jax.Array  # [lane, length] tokens: END first is silence
    percept: Percept


def start_episode(agent: Agent, key: jax.Array) -> ActorState:
    """The state of one lane."""
    shape = agent.config.actions_per_observation, len(agent.movement_sizes)
    plan = jnp.zeros(shape, jnp.float32 if agent.continuous else jnp.int32)
    return ActorState(jax.random.key_data(key), jnp.int32(0), agent.blank_memory(), plan, jnp.uint32(0), jnp.int32(0))


def _checksum(values: jax.Array) -> jax.Array:
    numbers = values.reshape(len(values), -1).astype(jnp.uint32)
    return numbers @ jnp.arange(1, 1 + numbers.shape[1], dtype=jnp.uint32)


def _between_bins(logits: jax.Array, drawn: jax.Array) -> jax.Array:
    """The mean of the drawn bin and its two neighbours. It undoes a two-hot target, and never averages two modes."""
    bins = jnp.arange(logits.shape[-1])
    return jax.nn.softmax(logits.astype(jnp.float32), where=jnp.abs(bins - drawn[..., None]) <= 1) @ bins


def _answer(agent: Agent, params: Params, percept: Percept, length: int, wary: bool) -> jax.Array:
    """Greedy. Most steps are silent, so a whole answer is decoded only if some lane begins one."""
    start = jnp.zeros((len(percept.thought), 1), jnp.int32)
    logits = agent.bind({"params": params}).speech_logits(percept, ANSWERING, start)[:, 0]
    speaks = logits.at[:, UNKNOWN].set(-jnp.inf).argmax(axis=-1) != END
    if wary:  # A demonstrator never guesses, so cloning does not teach when to hold back.
        speaks &= jax.nn.softmax(logits.astype(jnp.float32).at[:, END].set(-jnp.inf)).max(axis=-1) >= SURE_ANSWER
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
    rules: ActingConfig | None,
    learned: jax.Array | None = None,
    felt: jax.Array | None = None,
) -> tuple[ActorState, Decision]:
    """Samples movement and speaks greedily, by the `rules`. Without any, it samples both freely, to explore.

    Between observations it plays out its plan in silence. A wary agent does not guess, and grows more random for as
    long as nothing changes: a grab that has missed would miss for ever. `learned` is `[lane, word, cell]`: the
    log-probability that a cell shows each word beyond the network's vocabulary. `felt` is the state that it senses.
    """
    bound = agent.bind({"params": (params := cast(params, agent.config.dtype))})
    first = state.time[:, None] == 0
    memory, percept = bound.perceive(state.memory, image[:, None], text[:, None], first, learned, felt)

    seen, unchanged = state.last_seen, state.unchanged
    if rules and rules.wary:
        seen = _checksum(image) + _checksum(text)
        seen += 0 if felt is None else _checksum(jax.lax.bitcast_convert_type(felt, jnp.uint32))
        unchanged = jnp.where(seen == state.last_seen, unchanged + 1, 0)

    def sample(key: jax.Array, logits: list[jax.Array], unchanged: jax.Array) -> jax.Array:
        temperature = rules.temperature * (1 + unchanged) if rules else 1
        scaled = jnp.concatenate(logits, axis=-1).astype(jnp.float32) / temperature
        scaled += jax.random.gumbel(key, scaled.shape)
        drawn = [field.argmax(axis=-1) for field in agent.split_fields(scaled)]
        for index in agent.continuous:
            drawn[index] = _between_bins(logits[index], drawn[index])
        return jnp.stack(drawn, axis=-1)

    phase = state.time % agent.config.actions_per_observation
    observing = phase[:, None] == 0
    keys = jax.vmap(jax.random.fold_in)(jax.random.wrap_key_data(state.key), state.time)
    plan = jax.vmap(sample)(keys, bound.movement_logits(percept), unchanged)
    plan = jnp.where(observing[..., None], plan, state.plan)
    memory = jax.tree.map(lambda new, old: jnp.where(observing, new, old), memory, state.memory)
    if rules:
        speech = _answer(agent, params, percept, speech_length, rules.wary)
    else:
        speech = bound.speak(percept, ANSWERING, speech_length, jax.vmap(jax.random.fold_in, (0, None))(keys, 1))
    decision = Decision(plan[jnp.arange(len(plan)), phase], jnp.where(observing, speech, END), percept)
    return ActorState(state.key, state.time + 1, memory, plan, seen, unchanged), decision
