"""A trained agent's choice of action, as a pure function over a batch of lanes."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..data.vocabulary import END
from .lexicon import Lexicon, pointing
from .networks.agent import ANSWERING, Agent, Memory, Percept
from .networks.recognizer import Recognizer
from .update import Params, cast

MOVEMENT_TEMPERATURE = 0.5
SURE_ANSWER = 0.8  # the share of all that it might say, which a wary agent wants before it speaks


class ActorState(NamedTuple):
    key: jax.Array  # as raw data
    time: jax.Array
    memory: Memory
    plan: jax.Array  # [action, field]: the movements chosen at the last observation
    last_seen: jax.Array  # a checksum of the last frame and text
    unchanged: jax.Array  # steps for which those have stayed the same


class Decision(NamedTuple):
    movement: jax.Array  # [lane, field], counting up from each field's lowest value
    speech: jax.Array  # [lane, length] tokens: END first is silence
    percept: Percept


def start_episode(agent: Agent, key: jax.Array) -> ActorState:
    """The state of one lane."""
    plan = jnp.zeros((agent.config.actions_per_observation, len(agent.movement_sizes)), jnp.int32)
    return ActorState(jax.random.key_data(key), jnp.int32(0), agent.blank_memory(), plan, jnp.uint32(0), jnp.int32(0))


def _checksum(values: jax.Array) -> jax.Array:
    numbers = values.reshape(len(values), -1).astype(jnp.uint32)
    return numbers @ jnp.arange(1, 1 + numbers.shape[1], dtype=jnp.uint32)


def _if_sure(bound: Agent, percept: Percept, speech: jax.Array) -> jax.Array:
    """Silence in place of a guess. A demonstrator never guesses, so cloning does not teach when to hold back."""
    logits = bound.speech_logits(percept, ANSWERING, speech[:, :1])[:, 0].astype(jnp.float32)
    return jnp.where(
        jax.nn.softmax(logits.at[:, END].set(-jnp.inf)).max(axis=-1, keepdims=True) >= SURE_ANSWER, speech, END
    )


def act(
    agent: Agent,
    params: Params,
    state: ActorState,
    image: jax.Array,
    text: jax.Array,
    speech_length: int,
    explores: bool = False,
) -> tuple[ActorState, Decision]:
    """Samples movement at a low temperature and speaks greedily, or samples both freely if it `explores`.

    Between observations it plays out its plan in silence. A wary agent does not guess, and grows
    more random for as long as nothing changes: a grab that has missed would miss for ever.
    """
    bound = agent.bind({"params": cast(params, agent.config.dtype)})
    learned = None
    if agent.recognizer and len((words := Lexicon(**params["lexicon"])).rivals):
        point = partial(
            Recognizer(agent.recognizer).apply, {"params": params["recognizer"]}, words, image, method=pointing
        )
        # The recognizer costs more than the agent, so it runs only if a learned word is heard.
        unused = partial(jnp.zeros_like, jax.eval_shape(point))
        learned = jax.lax.cond((text >= agent.vocabulary_size).any(), point, unused)
    memory, percept = bound.perceive(state.memory, image[:, None], text[:, None], state.time[:, None] == 0, learned)

    seen, unchanged = state.last_seen, state.unchanged
    if is_wary := agent.config.wary and not explores:
        seen = _checksum(image) + _checksum(text)
        unchanged = jnp.where(seen == state.last_seen, unchanged + 1, 0)

    def sample(key: jax.Array, logits: list[jax.Array], unchanged: jax.Array) -> jax.Array:
        temperature = 1 if explores else MOVEMENT_TEMPERATURE * (1 + unchanged)
        scaled = jnp.concatenate(logits, axis=-1).astype(jnp.float32) / temperature
        scaled += jax.random.gumbel(key, scaled.shape)
        return jnp.stack([field.argmax(axis=-1) for field in agent.split_fields(scaled)], axis=-1)

    phase = state.time % agent.config.actions_per_observation
    observing = phase[:, None] == 0
    keys = jax.vmap(jax.random.fold_in)(jax.random.wrap_key_data(state.key), state.time)
    plan = jax.vmap(sample)(keys, bound.movement_logits(percept), unchanged)
    plan = jnp.where(observing[..., None], plan, state.plan)
    memory = jax.tree.map(lambda new, old: jnp.where(observing, new, old), memory, state.memory)
    speech_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, 1) if explores else None
    speech = jnp.where(observing, bound.speak(percept, ANSWERING, speech_length, speech_keys), END)
    speech = _if_sure(bound, percept, speech) if is_wary else speech
    decision = Decision(plan[jnp.arange(len(plan)), phase], speech, percept)
    return ActorState(state.key, state.time + 1, memory, plan, seen, unchanged), decision
