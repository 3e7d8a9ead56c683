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


class ActorState(NamedTuple):
    key: jax.Array  # as raw data
    time: jax.Array
    memory: Memory
    plan: jax.Array  # [action, field]: the movements chosen at the last observation


class Decision(NamedTuple):
    movement: jax.Array  # [lane, field], counting up from each field's lowest value
    speech: jax.Array  # [lane, length] tokens: END first is silence
    percept: Percept


def start_episode(agent: Agent, key: jax.Array) -> ActorState:
    """The state of one lane."""
    plan = jnp.zeros((agent.config.actions_per_observation, len(agent.movement_sizes)), jnp.int32)
    return ActorState(jax.random.key_data(key), jnp.int32(0), agent.blank_memory(), plan)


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

    Between observations it plays out its plan in silence.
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

    def sample(key: jax.Array, logits: list[jax.Array]) -> jax.Array:
        scaled = jnp.concatenate(logits, axis=-1).astype(jnp.float32) / (1 if explores else MOVEMENT_TEMPERATURE)
        scaled += jax.random.gumbel(key, scaled.shape)
        return jnp.stack([field.argmax(axis=-1) for field in agent.split_fields(scaled)], axis=-1)

    phase = state.time % agent.config.actions_per_observation
    observing = phase[:, None] == 0
    keys = jax.vmap(jax.random.fold_in)(jax.random.wrap_key_data(state.key), state.time)
    plan = jax.vmap(sample)(keys, bound.movement_logits(percept))
    plan = jnp.where(observing[..., None], plan, state.plan)
    memory = jax.tree.map(lambda new, old: jnp.where(observing, new, old), memory, state.memory)
    speech_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, 1) if explores else None
    speech = jnp.where(observing, bound.speak(percept, ANSWERING, speech_length, speech_keys), END)
    decision = Decision(plan[jnp.arange(len(plan)), phase], speech, percept)
    return ActorState(state.key, state.time + 1, memory, plan), decision
