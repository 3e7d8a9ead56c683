"""Joins a frame with a text. Instructions and captions pass through the same fusion, which is how a word
learned from captions comes to steer behaviour. No part of it is told which words are nouns or colours.
"""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END
from ..config import NetworkConfig
from .attention import attend
from .language import Grounding, shift_right
from .layers import Dense

IDENTITY_WIDTH = 6  # room to tell a few verbs apart, and too little for a rule about every noun
CONTEXT_WORDS = 3  # reaches the verb or preposition past "the" and an adjective
ROLE_WIDTH = 32
READ_WIDTH = 8  # of what a slot reads from its cells: enough for a colour or a distance
MAX_TEXT_LENGTH = 64
# Embeddings start near 0.1, and attention lies between 0 and 1. This brings both to the size that a layer expects.
GAIN = 4
NEVER = -1e4  # a logit that bfloat16 can hold


class Fused(NamedTuple):
    encoding: jax.Array  # [frame, text, width]
    focus: jax.Array  # [frame, text, slot, cell]: where it attends
    evidence: jax.Array | None = None  # [frame, text, length]: how well each word fits, if the fusion itself can say


class Matches(NamedTuple):
    scores: jax.Array  # [frame, text], the frame's own text first
    cost: jax.Array | None = None  # [frame]: of the way in which its own text fits, if the fusion prefers some ways


class PointingFusion(nn.Module):
    """Every word points at cells, or at nothing, and slots pool what the words found and where.

    The words before a word decide its slot, and a word's own identity passes only through a few dimensions.
    So behaviour rests on what was found rather than on which noun found it, and carries over to a new noun.
    """

    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        frames, texts, length = tokens.shape
        cells, slots = grid.shape[1], self.config.fusion_heads
        is_word = tokens > END
        fit = jnp.einsum("fpw,fcw->fpc", grounding.words[tokens.reshape(frames, -1)], grounding.keys)
        # At first, pointing at nothing is as likely as pointing at any of the cells.
        nothing = self.param("nothing", nn.initializers.constant(math.log(cells)), ())
        best = jax.lax.stop_gradient(jnp.maximum(fit.max(axis=-1, keepdims=True), nothing))
        pointing = jnp.exp(fit - best)
        pointing /= pointing.sum(axis=-1, keepdims=True) + jnp.exp(nothing - best)

        identity = nn.Embed(len(grounding.words), IDENTITY_WIDTH, embedding_init=nn.initializers.normal(0.1))
        heard, context = tokens, []
        for _ in range(CONTEXT_WORDS):
            heard = shift_right(heard)
            context.append(identity(heard))
        roles = Dense(slots)(nn.relu(Dense(ROLE_WIDTH)(GAIN * jnp.concatenate(context, axis=-1))))
        roles = nn.softmax(jnp.where(is_word[..., None], roles, NEVER), axis=2) * is_word[..., None]
        focus = jnp.einsum("ftls,ftlc->ftsc", roles, pointing.reshape(frames, texts, length, cells))

        found = focus.sum(axis=-1)  # [frame, text, slot]: the share that did not go to nothing
        read = jnp.einsum("fpc,fcr->fpr", focus.reshape(frames, -1, cells), Dense(READ_WIDTH)(grid))
        gist = (identity(tokens) * is_word[..., None]).sum(axis=2)
        summary = [GAIN * focus, read, GAIN * found - GAIN // 2, gist]
        summary = [part.reshape(frames, texts, -1) for part in summary]
        return Fused(nn.relu(Dense(self.config.fusion_width)(jnp.concatenate(summary, axis=-1))), focus)


class _TransformerBlock(nn.Module):
    heads: int
    kept: int | None = None  # the first tokens, if the others' outputs would go unread

    @nn.compact
    def __call__(self, x: jax.Array, lengths: jax.Array) -> jax.Array:
        width = x.shape[-1]
        projected = Dense(3 * width)(nn.LayerNorm()(x)).reshape(*x.shape[:2], 3 * self.heads, -1)
        query, key, value = jnp.split(projected, 3, axis=2)
        x, attended = x[:, : self.kept], attend(query[:, : self.kept], key, value, lengths)
        x += Dense(width)(attended.reshape(x.shape))
        return x + Dense(width)(nn.gelu(Dense(4 * width)(nn.LayerNorm()(x))))


class TransformerFusion(nn.Module):
    """A multimodal transformer over a summary token, the cells and the words."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        config, (frames, texts, length), cells = self.config, tokens.shape, grid.shape[1]
        width = config.fusion_width
        position = self.param("position", nn.initializers.normal(0.3), (1 + cells + MAX_TEXT_LENGTH, width))
        seen = Dense(width)(jnp.concatenate([grid, grounding.keys], axis=-1))
        heard = Dense(width)(GAIN * grounding.words[tokens.reshape(-1, length)])
        x = jnp.concatenate([jnp.zeros_like(heard[:, :1]), jnp.repeat(seen, texts, axis=0), heard], axis=1)
        x += position[: x.shape[1]]
        lengths = 1 + cells + (tokens > END).sum(axis=-1).ravel()
        block = nn.remat(_TransformerBlock) if config.rematerialize else _TransformerBlock
        for index in range(config.fusion_layers):
            kept = 1 + cells if index == config.fusion_layers - 1 else None
            x = block(config.fusion_heads, kept, name=f"block_{index}")(x, lengths)
        x = nn.LayerNorm()(x).reshape(frames, texts, 1 + cells, width)
        focus = nn.softmax(Dense(config.fusion_heads)(x[:, :, 1:]).swapaxes(-1, -2))
        return Fused(x[:, :, 0] + jnp.einsum("ftc,ftcw->ftw", focus.mean(axis=2), x[:, :, 1:]), focus)
