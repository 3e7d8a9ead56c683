"""Likelihoods of tokens and actions. Where a mask is false, the logits may hold anything finite."""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp


def log_softmax(logits: jax.Array) -> jax.Array:
    """In float32, whatever the network computed in."""
    return jax.nn.log_softmax(jnp.asarray(logits, jnp.float32))


def _log_prob(logits: jax.Array, choice: jax.Array) -> jax.Array:
    chosen = jnp.arange(logits.shape[-1]) == choice[..., None]
    return jnp.where(chosen, log_softmax(logits), 0).sum(axis=-1)


def masked_mean(values: jax.Array, mask: jax.Array) -> jax.Array:
    """The mean of `values` where `mask` is true, and zero if it is true nowhere."""
    chex.assert_equal_shape([values, mask])
    return jnp.where(mask, values, 0).sum(dtype=jnp.float32) / jnp.maximum(jnp.count_nonzero(mask), 1)


def sequence_log_prob(logits: jax.Array, tokens: jax.Array, mask: jax.Array) -> jax.Array:
    """log q(y) = Σ_t log q(y_t | y_<t).

    `logits` is `[..., length, vocabulary]`, and `tokens` and `mask` are `[..., length]`. Returns `[...]`.
    """
    chex.assert_shape([tokens, mask], logits.shape[:-1])
    chex.assert_type(tokens, int)
    return jnp.where(mask, _log_prob(logits, tokens), 0).sum(axis=-1)


def token_cross_entropy(logits: jax.Array, tokens: jax.Array, mask: jax.Array) -> jax.Array:
    """−log q(y), summed over a sequence's tokens and averaged over the sequences that have any.

    This is the caption loss (C), the paired captioning loss, the prior's loss and the cloning of speech.
    Shapes are those of `sequence_log_prob`. Returns a scalar.
    """
    return masked_mean(-sequence_log_prob(logits, tokens, mask), jnp.any(mask, axis=-1))


def sequence_kl(target_logits: jax.Array, logits: jax.Array, mask: jax.Array) -> jax.Array:
    """Σ_t KL(target_t ‖ online_t), with no gradient to the target. Shapes as for `sequence_log_prob`."""
    chex.assert_equal_shape([target_logits, logits])
    chex.assert_shape(mask, logits.shape[:-1])
    target = jax.lax.stop_gradient(log_softmax(target_logits))
    return jnp.where(mask, (jnp.exp(target) * (target - log_softmax(logits))).sum(axis=-1), 0).sum(axis=-1)


def cloning_loss(logits: Sequence[jax.Array], actions: jax.Array, mask: jax.Array) -> jax.Array:
    """Behavioural cloning: −Σ_f log π(a_f), averaged over the steps in `mask`.

    `logits` holds one `[..., choices]` array for each field of `actions`, `[..., field]`. Returns a scalar.
    """
    chex.assert_shape(actions, (*mask.shape, len(logits)))
    chex.assert_type(actions, int)
    log_probs = [_log_prob(field, actions[..., index]) for index, field in enumerate(logits)]
    return masked_mean(-jnp.stack(log_probs).sum(axis=0), mask)
