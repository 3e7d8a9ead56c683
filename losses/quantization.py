"""Vector quantisation, for the generative variant's VQ-VAE."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp


class VectorQuantized(NamedTuple):
    codes: jax.Array  # [...], the index of each nearest entry
    vectors: jax.Array  # [..., width], those entries, passing their gradient straight through to the input
    codebook_loss: jax.Array  # moves the entries alone
    commitment_loss: jax.Array  # moves the input alone


def quantize(vectors: jax.Array, codebook: jax.Array) -> VectorQuantized:
    """Replaces each of `vectors`, `[..., width]`, by its nearest entry of `codebook`, `[entry, width]`.

    Both losses are the mean squared distance to that entry.
    """
    chex.assert_shape(codebook, (None, vectors.shape[-1]))
    codes = jnp.argmin((codebook**2).sum(axis=-1) - 2 * vectors @ codebook.T, axis=-1)
    nearest, stop = jnp.asarray(codebook)[codes], jax.lax.stop_gradient

    def distance(a: jax.Array, b: jax.Array) -> jax.Array:
        return ((a - b) ** 2).sum(axis=-1, dtype=jnp.float32).mean()

    return VectorQuantized(
        codes, vectors + stop(nearest - vectors), distance(stop(vectors), nearest), distance(vectors, stop(nearest))
    )


def reconstruction_loss(reconstruction: jax.Array, images: jax.Array) -> jax.Array:
    """The mean of (x̂ − x / 255)² over all pixels and channels, for `images` x of uint8."""
    chex.assert_equal_shape([reconstruction, images])
    return jnp.mean((jnp.asarray(reconstruction, jnp.float32) - images / 255) ** 2)
