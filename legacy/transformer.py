"""The joint transformer of formats 1 and 2."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..agents.config import NetworkConfig
from ..agents.networks.attention import attend
from ..agents.networks.fusion import GAIN
from ..agents.networks.language import Grounding
from ..agents.networks.layers import Dense
from ..data.vocabulary import END, MAX_TEXT_LENGTH


class _TransformerBlock(nn.Module):
    config: NetworkConfig
    kept: int | None = None  # the first tokens, if the others' outputs would go unread

    @nn.compact
    def __call__(self, x: jax.Array, lengths: jax.Array) -> jax.Array:
        width = x.shape[-1]
        projected = Dense(3 * width)(nn.LayerNorm()(x)).reshape(*x.shape[:2], 3 * self.config.fusion_heads, -1)
        query, key, value = jnp.split(projected, 3, axis=2)
        x, attended = x[:, : self.kept], attend(query[:, : self.kept], key, value, lengths)
        x += Dense(width)(attended.reshape(x.shape))
        return x + Dense(width)(nn.gelu(Dense(4 * width)(nn.LayerNorm()(x))))


class RetiredTransformer(nn.Module):
    """Its tokens are a summary, the cells and the words. It returns an encoding and a focus."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> tuple[jax.Array, jax.Array]:
        config, (frames, texts, length), cells = self.config, tokens.shape, grid.shape[1]
        width = config.fusion_width
        position = self.param("position", nn.initializers.normal(0.3), (1 + cells + MAX_TEXT_LENGTH, width))
        seen = Dense(width)(jnp.concatenate([grid, grounding.keys], axis=-1))
        heard = Dense(width)(GAIN * grounding.words[tokens.reshape(-1, length)])
        x = jnp.concatenate([jnp.zeros_like(heard[:, :1]), jnp.repeat(seen, texts, axis=0), heard], axis=1)
        x += position[: x.shape[1]]
        lengths = 1 + cells + (tokens > END).sum(axis=-1).ravel()
        for index in range(config.fusion_layers):
            kept = 1 + cells if index == config.fusion_layers - 1 else None
            x = _TransformerBlock(config, kept, name=f"block_{index}")(x, lengths)
        x = nn.LayerNorm()(x).reshape(frames, texts, 1 + cells, width)
        focus = nn.softmax(Dense(config.fusion_heads)(x[:, :, 1:]).swapaxes(-1, -2))
        return x[:, :, 0] + jnp.einsum("ftc,ftcw->ftw", focus.mean(axis=2), x[:, :, 1:]), focus
