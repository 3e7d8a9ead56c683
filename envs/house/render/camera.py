"""The avatar's rays, and shading of packed colours."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from .. import geometry
from ..types import GAZES, TAN_HALF_FIELD, Avatar

FULL_LIGHT = 31


class Rays(NamedTuple):
    """At depth t, pixel (row, column) is at `origin + t * (x, y)[column]`, `t * slope[row]` above the eye."""

    origin: jax.Array  # [2]
    x: jax.Array  # [width]
    y: jax.Array  # [width]
    slope: jax.Array  # [height]


def cast_rays(avatar: Avatar, width: int, height: int) -> Rays:
    pixel = 2 * TAN_HALF_FIELD / width
    left = ((width - 1) / 2 - jnp.arange(width)) * pixel
    up = ((height - 1) / 2 - jnp.arange(height)) * pixel
    cos, sin = jnp.cos(avatar.yaw), jnp.sin(avatar.yaw)
    slope = geometry.nonzero(jnp.array(GAZES)[avatar.gaze] + up)
    return Rays(avatar.position, geometry.nonzero(cos - sin * left), geometry.nonzero(sin + cos * left), slope)


def shade(color: jax.Array, light: jax.Array | int) -> jax.Array:
    """Scales packed RGB by `(light + 1) / 32`. Red and blue lie far enough apart to share a product."""
    red_blue = ((color & 0xFF00FF) * (light + 1) >> 5) & 0xFF00FF
    return red_blue | (((color & 0xFF00) * (light + 1) >> 5) & 0xFF00)
