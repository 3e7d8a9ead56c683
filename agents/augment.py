"""Changes to an image that leave its caption true."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

MOVED_SHARE = 0.5  # The others keep their pixels in place, since resampling ruins a sprite of a few pixels.
MAX_LOG_ZOOM = 0.22
MAX_SHIFT = 0.08  # of the image's side
MOST_ENLARGED = 2.5
MAX_LOG_LIGHT, MAX_LOG_TINT = 0.08, 0.04


Augmentation = Callable[[jax.Array, jax.Array], jax.Array]
"""From a key and images to changed images."""


def _resampled(image: jax.Array, middle: jax.Array, scales: jax.Array) -> jax.Array:
    """Round `middle`, with a step of `scales` pixels: each a row and a column. Pixels are repeated at the edges."""
    rows, columns = (
        jnp.clip(jnp.round(middle[axis] + (jnp.arange(side) - (side - 1) / 2) * scales[axis]), 0, side - 1).astype(int)
        for axis, side in enumerate(image.shape[:2])
    )
    return image.at[rows[:, None], columns].get(mode="promise_in_bounds")


def augment(key: jax.Array, images: jax.Array, flip: bool) -> jax.Array:
    """Relights each of `[image, height, width, 3]`, zooms and shifts some, and perhaps mirrors them.

    The change of light stops a captioner from knowing a frame by its walls.
    """
    sides = jnp.array(images.shape[1:3])

    def one(image: jax.Array, draws: jax.Array) -> jax.Array:
        moves = jnp.where(jnp.abs(draws[8]) < MOVED_SHARE, draws[:3], 0)
        scales = jnp.exp(MAX_LOG_ZOOM * moves[0]) * jnp.array([1, jnp.where(flip & (draws[3] < 0), -1, 1)])
        moved = _resampled(image, (sides - 1) / 2 + MAX_SHIFT * sides * moves[1:], scales)
        gain = jnp.exp(MAX_LOG_LIGHT * draws[4] + MAX_LOG_TINT * draws[5:8])
        return jnp.minimum(moved * gain + 0.5, 255).astype(jnp.uint8)

    # The barrier keeps XLA from redoing this work for each use of a pixel in the first layer.
    return jax.lax.optimization_barrier(jax.vmap(one)(images, jax.random.uniform(key, (len(images), 9), minval=-1)))


def close_ups(key: jax.Array, images: jax.Array, places: jax.Array) -> jax.Array:
    """Enlarges each image round its place, `[image, (row, column)]` in pixels, as if it were seen from nearer."""
    sides = jnp.array(images.shape[1:3])

    def one(image: jax.Array, place: jax.Array, draws: jax.Array) -> jax.Array:
        scale = MOST_ENLARGED ** -(0.25 + 0.75 * draws[0])
        half = scale * (sides - 1) / 2
        middle = jnp.clip(place + half * (draws[1:] - 0.5), half, sides - 1 - half)
        return _resampled(image, middle, jnp.full(2, scale))

    return jax.lax.optimization_barrier(jax.vmap(one)(images, places, jax.random.uniform(key, (len(images), 3))))
