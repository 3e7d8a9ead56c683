"""p(x|y) for the generative captioner: a VQ-VAE turns an image into codes, and a transformer models the codes."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...losses import VectorQuantized, quantize
from ..config import ImageModelConfig
from .attention import masked_attention
from .layers import Dense, fold, pad_to_cells, windows

CELL = 8  # the side of the pixels that one code stands for
CODE_WIDTH = 8
HEADS = 4


class Encoded(NamedTuple):
    quantized: VectorQuantized
    reconstruction: jax.Array  # [image, height, width, 3], from 0 to 1


class Autoencoder(nn.Module):
    """One code for each 8×8 pixels. Vectors and codes have unit length, which keeps every code in use."""

    config: ImageModelConfig

    def setup(self) -> None:
        width = 2 * self.config.width
        self.encoder = nn.Sequential([Dense(width), nn.relu, Dense(width), nn.relu, Dense(CODE_WIDTH)])
        self.decoder = nn.Sequential([Dense(width), nn.relu, Dense(width), nn.relu, Dense(3 * CELL**2)])
        self.codebook = self.param("codebook", nn.initializers.normal(1.0), (self.config.codes, CODE_WIDTH))

    def encode(self, image: jax.Array) -> VectorQuantized:
        """Its codes are `[image, row, column]`."""
        vectors = self.encoder(fold(pad_to_cells(image, CELL), CELL).astype(self.codebook.dtype) / 64 - 2)
        return quantize(_unit(vectors), _unit(self.codebook))

    def _draw(self, vectors: jax.Array) -> jax.Array:
        count, rows, columns, _ = vectors.shape
        pixels = self.decoder(windows(vectors)).reshape(count, rows, columns, CELL, CELL, 3) / 4 + 0.5
        return pixels.swapaxes(2, 3).reshape(count, rows * CELL, columns * CELL, 3)

    def decode(self, codes: jax.Array) -> jax.Array:
        return self._draw(_unit(self.codebook)[codes])

    def __call__(self, image: jax.Array) -> Encoded:
        quantized = self.encode(image)
        return Encoded(quantized, self._draw(quantized.vectors)[:, : image.shape[1], : image.shape[2]])


def _unit(vectors: jax.Array) -> jax.Array:
    return vectors * jax.lax.rsqrt((vectors**2).sum(axis=-1, keepdims=True) + 1e-6)


class CodeDecoder(nn.Module):
    """A causal transformer over a caption's tokens and then an image's codes, row by row."""

    config: ImageModelConfig
    vocabulary_size: int

    @nn.compact
    def __call__(self, tokens: jax.Array, codes: jax.Array) -> jax.Array:
        """`[image, length]` and `[image, cell]` to the logits of each code, given the caption and earlier codes."""
        width, cells = self.config.width, codes.shape[1]
        words = nn.Embed(self.vocabulary_size, width, embedding_init=nn.initializers.normal(0.5))(tokens)
        # Each word with the one before stands in for word order, and suits a caption of any length.
        words += Dense(width)(jnp.pad(words, ((0, 0), (1, 0), (0, 0)))[:, :-1])
        earlier = jnp.pad(codes[:, :-1] + 1, ((0, 0), (1, 0)))
        image = nn.Embed(self.config.codes + 1, width, embedding_init=nn.initializers.normal(0.5))(earlier)
        x = jnp.concatenate([words, image + self.param("position", nn.initializers.normal(0.5), (cells, width))], 1)
        for _ in range(self.config.layers):
            projected = Dense(3 * width)(nn.RMSNorm()(x)).reshape(*x.shape[:2], 3 * HEADS, -1)
            query, key, value = jnp.split(projected, 3, axis=2)
            attended = masked_attention(query, key, value, jnp.tri(x.shape[1], dtype=bool))
            x += Dense(width)(attended.reshape(x.shape))
            x += Dense(width)(nn.relu(Dense(2 * width)(nn.RMSNorm()(x))))
        return Dense(self.config.codes)(nn.RMSNorm()(x[:, -cells:]))
