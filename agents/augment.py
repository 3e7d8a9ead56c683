"""Changes to an image that leave its caption true."""

import jax
import jax.numpy as jnp

MAX_LOG_ZOOM = 0.22
MAX_SHIFT = 0.08  # of the image's side


def augment(key: jax.Array, images: jax.Array, flip: bool) -> jax.Array:
    """Zooms, shifts and perhaps mirrors each of `[image, height, width, 3]`, repeating pixels at the edges."""

    def one(image: jax.Array, draws: jax.Array) -> jax.Array:
        def sources(side: int, scale: jax.Array, shift: jax.Array) -> jax.Array:
            offsets = (jnp.arange(side) - (side - 1) / 2) * scale + shift * MAX_SHIFT * side
            return jnp.clip(jnp.round(offsets + (side - 1) / 2), 0, side - 1).astype(jnp.int32)

        scale = jnp.exp(MAX_LOG_ZOOM * draws[0])
        rows = sources(image.shape[0], scale, draws[1])
        columns = sources(image.shape[1], jnp.where(flip & (draws[3] < 0), -scale, scale), draws[2])
        return image.at[rows[:, None], columns].get(mode="promise_in_bounds")

    return jax.vmap(one)(images, jax.random.uniform(key, (len(images), 4), minval=-1))
