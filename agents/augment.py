"""Changes to an image that leave its caption true."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

MOVED_SHARE = 0.5  # The others keep their pixels in place, since resampling ruins a sprite of a few pixels.
MAX_LOG_ZOOM = 0.22
MAX_SHIFT = 0.08  # of the image's side
MAX_LOG_LIGHT, MAX_LOG_TINT = 0.08, 0.04


Augmentation = Callable[[jax.Array, jax.Array], jax.Array]
"""From a key and images to changed images."""


def augment(key: jax.Array, images: jax.Array, flip: bool) -> jax.Array:
    """Zooms, shifts, relights and perhaps mirrors each of `[image, height, width, 3]`.

    Pixels are repeated at the edges. The change of light stops a captioner from knowing a frame by its walls.
    An encoder's stored features are left as they are.
    """
    if images.dtype != jnp.uint8:
        return images

    def one(image: jax.Array, draws: jax.Array) -> jax.Array:
        def sources(side: int, scale: jax.Array, shift: jax.Array) -> jax.Array:
            offsets = (jnp.arange(side) - (side - 1) / 2) * scale + shift * MAX_SHIFT * side
            return jnp.clip(jnp.round(offsets + (side - 1) / 2), 0, side - 1).astype(jnp.int32)

        zoom, down, across = jnp.where(jnp.abs(draws[8]) < MOVED_SHARE, draws[:3], 0)
        scale = jnp.exp(MAX_LOG_ZOOM * zoom)
        rows = sources(image.shape[0], scale, down)
        columns = sources(image.shape[1], jnp.where(flip & (draws[3] < 0), -scale, scale), across)
        moved = image.at[rows[:, None], columns].get(mode="promise_in_bounds")
        gain = jnp.exp(MAX_LOG_LIGHT * draws[4] + MAX_LOG_TINT * draws[5:8])
        return jnp.minimum(moved * gain + 0.5, 255).astype(jnp.uint8)

    # The barrier keeps XLA from redoing this work for each use of a pixel in the first layer.
    return jax.lax.optimization_barrier(jax.vmap(one)(images, jax.random.uniform(key, (len(images), 9), minval=-1)))


def shifted(key: jax.Array, images: jax.Array, most: int) -> tuple[jax.Array, jax.Array]:
    """Moves each image by up to `most` pixels each way. Also returns where its new corner was, down and across."""
    padded = jnp.pad(images, ((0, 0), (most, most), (most, most), (0, 0)), "edge")
    corners = jax.random.randint(key, (len(images), 2), 0, 2 * most + 1)
    moved = jax.vmap(lambda image, at: jax.lax.dynamic_slice(image, (*at, 0), images.shape[1:]))(padded, corners)
    return jax.lax.optimization_barrier(moved), corners - most
