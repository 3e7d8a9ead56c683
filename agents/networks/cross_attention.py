"""A transformer in which words attend to the cells, and the cells to nothing, so that all texts share them."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END
from ..config import NetworkConfig
from .fusion import GAIN, MAX_TEXT_LENGTH, NEVER, Fused
from .language import Grounding
from .layers import Dense


def _feed_forward(x: jax.Array, hidden: int) -> jax.Array:
    return x + Dense(x.shape[-1])(nn.relu(Dense(hidden)(nn.LayerNorm()(x))))


class CrossAttentionFusion(nn.Module):
    """Each word reads the cells, or nothing, and then each head reads the words."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        width, (frames, texts, length), cells = self.config.fusion_width, tokens.shape, grid.shape[1]
        position = self.param("position", nn.initializers.normal(0.3), (cells + MAX_TEXT_LENGTH, width))
        seen = nn.LayerNorm()(Dense(width)(jnp.concatenate([grid, grounding.keys], axis=-1)) + position[:cells])
        words = Dense(width)(GAIN * grounding.words)[tokens] + position[cells : cells + length]

        query = Dense(width)(nn.LayerNorm()(words)).reshape(frames, -1, width)
        fit = jnp.einsum("fpw,fcw->fpc", query, seen) / math.sqrt(width)
        nothing = self.param("nothing", nn.initializers.constant(math.log(cells)), ())
        attention = nn.softmax(jnp.concatenate([fit, jnp.full_like(fit[..., :1], nothing)], axis=-1))[..., :cells]
        words += jnp.einsum("fpc,fcw->fpw", attention, Dense(width)(seen)).reshape(words.shape)
        words = nn.LayerNorm()(_feed_forward(words, width))  # narrow, since it runs for every word of every text

        is_word = (tokens > END)[..., None]
        shares = nn.softmax(jnp.where(is_word, Dense(self.config.fusion_heads)(words), NEVER), axis=2) * is_word
        summary = Dense(width)(jnp.einsum("ftlh,ftlw->fthw", shares, words).reshape(frames, texts, -1))
        focus = jnp.einsum("ftlh,ftlc->fthc", shares, attention.reshape(frames, texts, length, cells))
        return Fused(nn.LayerNorm()(_feed_forward(summary, 4 * width)), focus)
