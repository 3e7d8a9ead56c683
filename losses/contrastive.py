"""Losses that tell true pairs of frame and text from false ones."""

import chex
import jax
import jax.numpy as jnp

from .likelihood import log_softmax, masked_mean

SURE_MATCH = 0.25  # the probability from which a match counts as right. Several texts may be true of one frame.


def contrastive_log_likelihood(scores: jax.Array) -> jax.Array:
    """Eq. 9 of A.1: the log-probability that each caption belongs to its own image rather than another.

    `scores[caption, image]` stands for log p(x|y) − log p(x), with true pairs on the diagonal. The softmax
    runs over images. Leading axes are batch axes. Returns `[..., caption]`; the loss is its negative.
    """
    chex.assert_axis_dimension(scores, -1, scores.shape[-2])
    return jnp.diagonal(log_softmax(scores), axis1=-2, axis2=-1)


def _own_log_prob(logits: jax.Array, mask: jax.Array) -> jax.Array:
    chex.assert_equal_shape([logits, mask])
    return log_softmax(jnp.where(mask, jnp.asarray(logits, jnp.float32), jnp.finfo(jnp.float32).min / 2))[..., 0]


def matching_loss(logits: jax.Array, mask: jax.Array) -> jax.Array:
    """−log softmax(logits)₀: the cross-entropy of picking the true candidate, which comes first.

    `logits` and `mask` are `[..., candidate]`. A row whose first candidate is masked does not count. Returns a scalar.
    """
    return masked_mean(-_own_log_prob(logits, mask), mask[..., 0])


def _both_directions(scores: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The candidates of each frame and then those of each text, with the true one first."""
    chex.assert_axis_dimension(scores, -1, scores.shape[-2])

    def own_first(square: jax.Array) -> jax.Array:
        both = jnp.stack([square, square.swapaxes(-1, -2)])
        return jnp.concatenate([jnp.diagonal(both, axis1=-2, axis2=-1)[..., None], both], axis=-1)

    return own_first(scores), own_first(mask) & ~jnp.eye(scores.shape[-1], scores.shape[-1] + 1, 1, bool)


def symmetric_matching_loss(scores: jax.Array, mask: jax.Array) -> jax.Array:
    """The mean of −ℓ_i, where ℓ_i = ½ (log softmax_j S_ij + log softmax_j S_ji) at j = i.

    This is the contrastive term of instruction matching and of caption matching. `scores` and `mask` are
    `[..., frame, text]`, with true pairs on the diagonal. A masked pair does not count. Returns a scalar.
    """
    return matching_loss(*_both_directions(scores, mask))


def match_penalty(costs: jax.Array, scores: jax.Array, mask: jax.Array) -> jax.Array:
    """The mean of g_i K_i, where the gate g_i = min(1, 4 exp ℓ_i)² has no gradient.

    A cost K_i counts only as far as the match is right, so that it does not get in the way of learning to match.
    `costs` is `[..., frame]`, and the others are as for `symmetric_matching_loss`. Returns a scalar.
    """
    logits, candidates = _both_directions(jax.lax.stop_gradient(scores), mask)
    gate = jnp.minimum(jnp.exp(_own_log_prob(logits, candidates).mean(axis=0)) / SURE_MATCH, 1) ** 2
    return masked_mean(gate * costs, candidates[0, ..., 0])
