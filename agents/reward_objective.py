"""V-MPO on whole episodes. Several tries at one episode are each other's baseline, so there is no value network."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..data.vocabulary import PAD
from ..losses import VmpoDuals, sequence_kl, sequence_log_prob, vmpo_loss
from .networks.agent import ANSWERING, Agent
from .optimizer import ADAM_SPEED_UP
from .update import Params, cast

# The optimiser's steps suit a trained network, and would leave the KL term's multiplier where it began. So its
# parameter stands for a logarithm, which each of those steps moves by this much.
KL_WEIGHT_RATE = 0.1
LOG_KL_WEIGHTS = (-3.0, 10.0)


class Tries(NamedTuple):
    """`[lane, time, ...]`. A lane plays one episode from its start, and consecutive lanes try the same one."""

    image: jax.Array
    text: jax.Array
    movement: jax.Array
    speech: jax.Array
    running: jax.Array  # false once the episode is over
    reward: jax.Array


def _choices(agent: Agent, params: Params, tries: Tries) -> list[tuple[jax.Array, jax.Array, jax.Array]]:
    """For speech and each field of movement: logits, choices and mask, with all of a lane's along one axis."""
    bound, stride = agent.bind({"params": cast(params, agent.config.dtype)}), agent.config.actions_per_observation
    image, text, _, speech, running, _ = jax.tree.map(lambda field: field[:, ::stride], tries)
    lanes = len(image)
    _, percept = bound.perceive(agent.blank_memory(lanes), image, text, jnp.zeros_like(running))
    logits = [*bound.movement_logits(percept), bound.speech_logits(percept, ANSWERING, jax.lax.collapse(speech, 0, 2))]
    chosen = [(field, tries.running) for field in jnp.moveaxis(tries.movement, -1, 0)]
    chosen.append((speech, (speech != PAD) & running[..., None]))
    return [
        (field.reshape(lanes, -1, field.shape[-1]), choice.reshape(lanes, -1), mask.reshape(lanes, -1))
        for field, (choice, mask) in zip(logits, chosen, strict=True)
    ]


def discounted_returns(tries: Tries, discount: float) -> jax.Array:
    return (tries.reward * tries.running * discount ** jnp.arange(tries.reward.shape[1])).sum(axis=1)


def episode_loss(
    agent: Agent, params: Params, played_by: Params, duals: VmpoDuals, tries: Tries, returns: jax.Array, kl_bound: float
) -> tuple[jax.Array, jax.Array]:
    """The loss, and the mean divergence from `played_by`, the weights that chose the actions.

    `returns` is `[episode, try]`.
    """
    online, player = _choices(agent, params, tries), _choices(agent, played_by, tries)
    log_probs = jnp.stack([sequence_log_prob(*choices) for choices in online]).sum(axis=0)
    kl = jnp.stack([sequence_kl(old[0], new[0], new[2]) for old, new in zip(player, online, strict=True)]).sum(axis=0)
    loss = vmpo_loss(log_probs.reshape(returns.shape), returns, kl.reshape(returns.shape), duals, kl_bound=kl_bound)
    return loss, kl.mean()


def log_kl_weight(parameter: jax.Array, learning_rate: float) -> jax.Array:
    return jax.lax.stop_gradient(
        jnp.clip(parameter * KL_WEIGHT_RATE / (ADAM_SPEED_UP * learning_rate), *LOG_KL_WEIGHTS)
    )


def as_dual(log_weight: jax.Array) -> jax.Array:
    """What `vmpo_loss` turns into that weight, by its softplus."""
    weight = jnp.exp(log_weight)
    return weight + jnp.log(-jnp.expm1(-weight))


def kl_weight_loss(parameter: jax.Array, log_weight: jax.Array, kl: jax.Array, kl_bound: float) -> jax.Array:
    """Zero, with a gradient that raises the weight while the bound is broken and lowers it otherwise, within limits."""
    excess = jnp.clip(kl / (kl_bound + 1e-12) - 1, -1, 1)
    at_limit = jnp.where(excess > 0, log_weight >= LOG_KL_WEIGHTS[1], log_weight <= LOG_KL_WEIGHTS[0])
    return (jax.lax.stop_gradient(parameter) - parameter) * jax.lax.stop_gradient(jnp.where(at_limit, 0, excess))
