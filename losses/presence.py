"""Losses on whether something is in view. Unlike a contrastive loss, they push back where it is not."""

import chex
import jax
import jax.numpy as jnp

from .likelihood import masked_mean

MENTION_RATE = 0.6  # how often a caption names a thing that is in view


def mention_loss(logits: jax.Array, said: jax.Array, mask: jax.Array, rate: float = MENTION_RATE) -> jax.Array:
    """−Σ_w (y_w log ρv_w + (1 − y_w) log(1 − ρv_w)): the likelihood of which words a caption has and lacks.

    Word w is in view with probability v_w = σ(logits_w), and is then said with probability ρ, the `rate`. All three
    arrays are `[..., word]`. The sum is over the words in `mask`, and the mean over the captions that have any such
    word. Returns a scalar.
    """
    chex.assert_equal_shape([logits, said, mask])
    log_said = jnp.log(rate) + jax.nn.log_sigmoid(jnp.asarray(logits, jnp.float32))
    log_p = jnp.where(said, log_said, jnp.log1p(-jnp.exp(log_said)))
    return masked_mean(-jnp.where(mask, log_p, 0).sum(axis=-1), jnp.any(said & mask, axis=-1))


def presence_loss(logits: jax.Array, present: jax.Array, absent: jax.Array) -> jax.Array:
    """Balanced binary cross-entropy: the mean of −log σ(x) where `present`, plus that of −log σ(−x) where `absent`.

    All three arrays have one shape. Returns a scalar.
    """
    logits = jnp.asarray(logits, jnp.float32)
    return masked_mean(jax.nn.softplus(-logits), present) + masked_mean(jax.nn.softplus(logits), absent)
