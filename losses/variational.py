"""The unpaired objective: a caption is a discrete latent of its image, and the encoder a policy over captions."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

MIN_DUAL = 1e-3


class VmpoDuals(NamedTuple):
    """V-MPO's two learned multipliers, before a softplus. A clip would leave a small one with no gradient."""

    temperature: jax.Array
    kl_weight: jax.Array


def caption_reward(
    log_likelihood: jax.Array, log_q: jax.Array, log_prior: jax.Array, prior_weight: float = 1.0
) -> jax.Array:
    """log p(x|y) − β (log q(y|x) − log p(y)), without gradient. All arrays have one shape.

    With β = 1, its mean over y ~ q is the evidence lower bound E_q[log p(x|y)] − KL(q(y|x) ‖ p(y)).
    """
    chex.assert_equal_shape([log_likelihood, log_q, log_prior])
    return jax.lax.stop_gradient(log_likelihood - prior_weight * (log_q - log_prior))


def vmpo_loss(
    log_q: jax.Array,
    rewards: jax.Array,
    kl: jax.Array,
    duals: VmpoDuals,
    temperature_bound: float = 0.1,
    kl_bound: float = 0.5,
) -> jax.Array:
    """V-MPO with a whole caption, or episode, as the action, so that padding never reaches `rlax.vmpo_loss`.

    `log_q`, `rewards` and `kl`, the divergence from the sampling policy, are `[image, sample]`. The baseline is
    the mean reward of an image's samples, which also cancels the constant of eq. 12. Returns a scalar.
    """
    import rlax  # It loads a nightly TensorFlow Probability, which nothing else should wait for or depend on.

    chex.assert_rank([log_q, rewards, kl], 2)
    chex.assert_axis_dimension_gt(rewards, 1, 1)
    advantages = jax.lax.stop_gradient(rewards - rewards.mean(axis=1, keepdims=True))
    temperature, kl_weight = (jax.nn.softplus(jnp.asarray(dual, jnp.float32)) + MIN_DUAL for dual in duals)
    loss, _ = rlax.vmpo_loss(
        log_q,
        advantages,
        rlax.LagrangePenalty(temperature, jnp.float32(temperature_bound)),
        [(kl, rlax.LagrangePenalty(kl_weight, jnp.float32(kl_bound)))],
    )
    return jnp.mean(loss)
