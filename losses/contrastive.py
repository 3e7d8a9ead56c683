"""Losses that tell true pairs of frame and text from false ones."""

import chex
import jax
import jax.numpy as jnp

from .likelihood import log_softmax, masked_mean


def contrastive_log_likelihood(scores: jax.Array) -> jax.Array:
    """Eq. 9 of A.1: the log-probability that each caption belongs to its own image rather than another.

    `scores[caption, image]` stands for log p(x|y) − log p(x), with true pairs on the diagonal. The softmax
    runs over images. Leading axes are batch axes. Returns `[..., caption]`; the loss is its negative.
    """
    chex.assert_axis_dimension(scores, -1, scores.shape[-2])
    return jnp.diagonal(log_softmax(scores), axis1=-2, axis2=-1)


def matching_loss(logits: jax.Array, mask: jax.Array) -> jax.Array:
    """Cross-entropy of picking a frame's own text, candidate 0, over other frames' texts.

    This is the caption-matching loss (M) and the frame-instruction contrastive loss. `logits` and `mask` are
    `[..., candidate]`. A frame whose own text is masked does not count. Returns a scalar.
    """
    chex.assert_equal_shape([logits, mask])
    lowest = jnp.finfo(jnp.float32).min / 2
    log_probs = log_softmax(jnp.where(mask, jnp.asarray(logits, jnp.float32), lowest))
    return masked_mean(-log_probs[..., 0], mask[..., 0])
