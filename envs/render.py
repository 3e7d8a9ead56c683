"""Boxes round the things in a frame of the house, from its map of each pixel's thing."""

import jax
import jax.numpy as jnp

from .house import geometry
from .house.types import THINGS


def bounding_boxes(ids: jax.Array) -> jax.Array:
    """`[thing, 4]`: left, top, right and bottom of each thing's pixels, ends excluded. Zeros if unseen."""
    mask = ids == jnp.arange(THINGS, dtype=ids.dtype)[:, None, None]
    (left, right), (top, bottom) = geometry.span(mask.any(axis=1)), geometry.span(mask.any(axis=2))
    return jnp.stack([left, top, right, bottom], axis=1)
