"""Finding objects in a frame, with one guess for each of its cells."""

import chex
import jax
import jax.numpy as jnp

from .likelihood import masked_mean


def objectness_loss(logits: jax.Array, holds: jax.Array) -> jax.Array:
    """−Σ_c log σ(±z_c), with + where cell c `holds` an object, averaged over frames. Both are `[frame, cell]`."""
    chex.assert_equal_shape([logits, holds])
    return -jax.nn.log_sigmoid(jnp.where(holds, 1, -1) * jnp.asarray(logits, jnp.float32)).sum(axis=-1).mean()


def box_loss(boxes: jax.Array, wanted: jax.Array, holds: jax.Array, least_size: float) -> jax.Array:
    """‖b − b*‖₁ / max(the longer side of b*, `least_size`), averaged over the cells that hold an object.

    A box is its middle and then its size, so `boxes` and `wanted` are `[frame, cell, 4]`.
    """
    chex.assert_shape([boxes, wanted], (*holds.shape, 4))
    return masked_mean(jnp.abs(boxes - wanted).sum(-1) / jnp.maximum(wanted[..., 2:].max(-1), least_size), holds)
