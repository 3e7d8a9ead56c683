"""Reads an instruction: which of its words describe what is meant, and what is to be done."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END, UNKNOWN
from ..config import NetworkConfig
from .language import gru_step
from .layers import Dense

FIRST_GATE, GATE_GAIN = 2.0, 2  # a logit, and its pace: a word may point until instructions show that it should not


class Reading(NamedTuple):
    weights: jax.Array  # [text, length, slot]: of each word, from 0 to 1. Slot 0 is what the text is about.
    sentence: jax.Array  # [text, feature]: the sentence embedding


class _TwoWayGru(nn.Module):
    """A GRU in each direction, both in one scan."""

    width: int

    @nn.compact
    def __call__(self, words: jax.Array, is_word: jax.Array) -> tuple[jax.Array, jax.Array]:
        """From `[text, length, feature]`, each word's context and each text's summary."""
        width = self.width
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (width, 6 * width))
        kernel = kernel.reshape(width, 2, 3 * width).swapaxes(0, 1)

        def step(state: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            state = jnp.where(inputs[1], gru_step(state, inputs[0], kernel), state)
            return state, state

        def both_ways(forwards: jax.Array, backwards: jax.Array) -> jax.Array:
            return jnp.stack([forwards, backwards[::-1]], axis=1)  # [length, direction, text, feature]

        inputs, mask = Dense(6 * width)(words.swapaxes(0, 1)), is_word.T[..., None]
        inputs += jnp.tile(jnp.repeat(jnp.array([0, 1, 0], inputs.dtype), width), 2)  # it starts by keeping its state
        start = jnp.zeros((2, len(words), width), inputs.dtype)
        last, states = jax.lax.scan(step, start, (both_ways(*jnp.split(inputs, 2, -1)), both_ways(mask, mask)))
        return jnp.concatenate([states[:, 0], states[::-1, 1]], -1).swapaxes(0, 1), jnp.concatenate(list(last), -1)


def embed_words(owner: nn.Module, tokens: jax.Array, points: jax.Array, words: int, width: int) -> jax.Array:
    """A table of `owner`'s that starts at zero. A word is zero too where dropout hides it, or the table lacks it."""
    told, rate = (tokens > UNKNOWN) & (tokens < words), owner.config.word_dropout
    if owner.has_rng("dropout"):
        told &= jax.random.uniform(owner.make_rng("dropout"), tokens.shape) > jnp.where(points, rate, rate / 3)
    return nn.Embed(words, width, embedding_init=nn.initializers.zeros)(tokens * told) * told[..., None]


class Reader(nn.Module):
    """Its embeddings and gates start alike, and only instructions train them.

    So a word that no instruction had reads like one that dropout hid, and gets its weights from its place.
    """

    config: NetworkConfig

    @nn.compact
    def __call__(self, tokens: jax.Array, points: jax.Array, words: int) -> Reading:
        """`tokens` is `[text, length]`, and `points` marks those that can. `words` is the size of the vocabulary."""
        config, tokens = self.config, jnp.where(tokens < words, tokens, UNKNOWN)
        identity = embed_words(self, tokens, points, words, config.reader_width)
        heard = jnp.concatenate([identity, jnp.stack([points, tokens > END], -1).astype(identity.dtype)], -1)
        context, summary = _TwoWayGru(config.reader_width)(heard, tokens > END)
        gate = nn.sigmoid(GATE_GAIN * self.param("gate", nn.initializers.zeros, (words, 1))[tokens] + FIRST_GATE)
        weights = nn.sigmoid(Dense(config.fusion_heads)(context)) * gate * points[..., None]
        # Relative to the foremost word, so that the strength of a heat map does not depend on the wording.
        first = weights[..., :1] / (weights[..., :1].max(axis=-2, keepdims=True) + 1e-6)
        others = weights[..., 1:] * (1 - jax.lax.stop_gradient(first))
        return Reading(jnp.concatenate([first, others], axis=-1), Dense(config.sentence_width)(summary))
