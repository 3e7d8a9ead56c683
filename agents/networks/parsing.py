"""A fusion for free wording: a reader decides which words describe what is meant, and those words point at it."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END, UNKNOWN
from ..config import NetworkConfig
from .fusion import GAIN, READ_WIDTH, Fused
from .language import Grounding
from .layers import Dense

READER_WIDTH = 32
GIST_WIDTH = 8  # room to tell the tasks apart
# In training the reader is not told which word it has this often, so it learns to go by the words round one.
HIDDEN_IF_CAPTIONED, HIDDEN_OTHERWISE = 0.3, 0.1
FIRST_THRESHOLD = 4.0  # about the log of the number of cells, so that at first a word is as likely in view as not
FIRST_ROLE = -1.5  # a logit: a word has little say until it proves useful
LEAST_SURE = -8.0  # a log-probability


class _Reader(nn.Module):
    """A GRU in each direction, both in one scan."""

    @nn.compact
    def __call__(self, words: jax.Array, is_word: jax.Array) -> tuple[jax.Array, jax.Array]:
        """From `[text, length, feature]`, each word's context and each text's summary."""
        width = READER_WIDTH
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (width, 6 * width))
        kernel = kernel.reshape(width, 2, 3 * width).swapaxes(0, 1)

        def step(state: jax.Array, inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            (reset, keep, new), recurrent = jnp.split(inputs[0], 3, -1), jnp.split(state @ kernel, 3, -1)
            new = jnp.tanh(new + nn.sigmoid(reset + recurrent[0]) * recurrent[2])
            state = jnp.where(inputs[1], new + nn.sigmoid(keep + recurrent[1] + 1) * (state - new), state)
            return state, state

        def both_ways(forwards: jax.Array, backwards: jax.Array) -> jax.Array:
            return jnp.stack([forwards, backwards[::-1]], axis=1)  # [length, direction, text, feature]

        inputs, mask = Dense(6 * width)(words.swapaxes(0, 1)), is_word.T[..., None]
        start = jnp.zeros((2, len(words), width), inputs.dtype)
        last, states = jax.lax.scan(step, start, (both_ways(*jnp.split(inputs, 2, -1)), both_ways(mask, mask)))
        return jnp.concatenate([states[:, 0], states[::-1, 1]], -1).swapaxes(0, 1), jnp.concatenate(list(last), -1)


class ParsingFusion(nn.Module):
    """Each word gives each cell a probability, and a slot multiplies those of the words that the reader gives it.

    The reader's embeddings start at zero and only instructions train them. So a word that no instruction had reads
    like a hidden one, and takes its role from its place in the sentence.
    """

    config: NetworkConfig

    def _read(self, tokens: jax.Array, points: jax.Array, words: int) -> tuple[jax.Array, jax.Array]:
        """Each word's weight in each slot, `[frame, text, length, slot]`, and each text's gist."""
        told = tokens > UNKNOWN
        if self.has_rng("dropout"):
            hidden = jnp.where(points, HIDDEN_IF_CAPTIONED, HIDDEN_OTHERWISE)
            told &= jax.random.uniform(self.make_rng("dropout"), tokens.shape) > hidden
        identity = nn.Embed(words, READER_WIDTH, embedding_init=nn.initializers.zeros)(tokens) * told[..., None]
        heard = jnp.concatenate([identity, jnp.stack([points, tokens > END], -1).astype(identity.dtype)], -1)
        context, summary = _Reader()(heard.reshape(-1, *heard.shape[2:]), tokens.reshape(-1, tokens.shape[2]) > END)
        roles = nn.sigmoid(Dense(self.config.fusion_heads)(context) + FIRST_ROLE).reshape(*tokens.shape, -1)
        return roles * points[..., None], Dense(GIST_WIDTH)(summary)

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        frames, texts, _ = tokens.shape
        points = (tokens > UNKNOWN) & grounding.captioned[tokens]
        roles, gist = self._read(tokens, points, len(grounding.words))

        threshold = self.param("threshold", nn.initializers.constant(FIRST_THRESHOLD), ())
        fit = jnp.einsum("ftlw,fcw->ftlc", grounding.words[tokens], grounding.keys)
        log_joint = jnp.einsum("ftls,ftlc->ftsc", roles, nn.log_sigmoid(fit - threshold))
        log_found = log_joint.max(axis=-1, keepdims=True)
        focus = nn.softmax(2 * log_joint) * jnp.exp(log_found)
        read = jnp.einsum("ftsc,fcr->ftsr", focus, Dense(READ_WIDTH)(grid))
        sureness = [GAIN * jnp.exp(log_found) - GAIN // 2, jnp.maximum(log_found, LEAST_SURE) / GAIN + 1]
        summary = [GAIN * focus, GAIN // 2 * jnp.exp(log_joint), read, *sureness, gist]
        summary = [part.reshape(frames, texts, -1) for part in summary]
        encoding = nn.relu(Dense(self.config.fusion_width)(jnp.concatenate(summary, axis=-1)))

        # Summed over the cells rather than at the best one, so that all of them learn from the start.
        in_view = nn.log_sigmoid(grounding.best_fit + jnp.log(grounding.relative_fit.sum(axis=1)) - threshold)
        evidence = jnp.take_along_axis(in_view, tokens.reshape(frames, -1), axis=1).reshape(tokens.shape) * points
        # Relative to the foremost word, or the reader would hush them all before any had learned to point.
        stress = roles[..., 0] / (roles[..., 0].max(axis=-1, keepdims=True) + 1e-6)
        return Fused(encoding, focus, evidence, stress)
