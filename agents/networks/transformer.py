"""The paper's kind of fusion: a joint transformer over a frame's cells and a text's words."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END, MAX_TEXT_LENGTH
from ...losses import presence_loss
from ..config import NetworkConfig
from .alignment import Alignment
from .attention import attend
from .fusion import GAIN, Fused, Matches
from .language import FIRST_THRESHOLD, Grounding
from .layers import Dense
from .reader import embed_words

JUDGED_EVERY = 3  # frames of a matching loss. Each costs two more passes, and its neighbours are much like it.
_SMALL = nn.initializers.normal(0.03)


class _Block(nn.Module):
    """Self-attention over all tokens. Each cell also takes in the words, as far as they fit it."""

    config: NetworkConfig
    kept: int | None = None  # the first tokens, if the others' outputs would go unread

    @nn.compact
    def __call__(self, x: jax.Array, lengths: jax.Array, fit: jax.Array) -> jax.Array:
        width, (_, words, cells), normed = x.shape[-1], fit.shape, nn.RMSNorm()(x)
        projected = Dense(3 * width)(normed).reshape(*x.shape[:2], 3 * self.config.fusion_heads, -1)
        query, key, value = jnp.split(projected, 3, axis=2)
        attended = attend(query[:, : self.kept], key, value, lengths, self.config.attention == "cudnn")
        x = x[:, : self.kept]
        x += Dense(width, kernel_init=nn.initializers.zeros)(attended.reshape(x.shape))
        x = x.at[:, :cells].add(jnp.einsum("slc,slw->scw", fit, Dense(width)(normed[:, -words:])))
        return x + Dense(width, kernel_init=nn.initializers.zeros)(nn.relu(Dense(2 * width)(nn.RMSNorm()(x))))


class TransformerFusion(Alignment):
    """Its tokens are the cells, a summary and the words. The reader serves only its matching of instructions."""

    def _noise(self, log_fit: jax.Array) -> jax.Array:
        """For each cell, what the agent's dimming is for each camera."""
        is_noisy = jax.random.bernoulli(self.make_rng("dropout"), self.config.heat_noise, (len(log_fit), 1, 1, 1))
        return is_noisy * jax.random.exponential(self.make_rng("dropout"), log_fit.shape, log_fit.dtype) ** 2 / 2

    def _fit(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        """p(w, c), softened and dimmed as a heat map is: `[frame, text, word, cell]`."""
        log_fit = self._log_fit(grounding, tokens.reshape(len(tokens), -1)).reshape(*tokens.shape, -1)
        noise = self._noise(log_fit[:, :, :1]) if self.has_rng("dropout") else 0
        return jnp.exp(self.config.softness * log_fit - noise) * self._points(grounding, tokens)[..., None]

    @nn.compact
    def _encode(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The encoding, and each slot's logit for each cell, against 0 for none of them."""
        config, (frames, texts, length), cells = self.config, tokens.shape, grid.shape[1]
        width, fit = config.fusion_width, self._fit(grounding, tokens).reshape(-1, length, cells)
        tokens = tokens.reshape(-1, length)
        points = self._points(grounding, tokens)
        heard = embed_words(self, tokens, points, len(grounding.words), width)
        heard += points[..., None] * self.param("pointing", nn.initializers.normal(0.3), (width,))
        seen = jnp.repeat(Dense(width, kernel_init=_SMALL)(grid), texts, axis=0)
        x = jnp.concatenate([seen, jnp.zeros_like(heard[:, :1]), heard], axis=1)
        x += self.param("position", nn.initializers.normal(0.1), (cells + 1 + MAX_TEXT_LENGTH, width))[: x.shape[1]]
        lengths = cells + 1 + (tokens > END).sum(axis=-1)
        block = nn.remat(_Block) if config.rematerialize else _Block
        for index in range(config.fusion_layers):
            kept = cells + 1 if index == config.fusion_layers - 1 else None
            x = block(config, kept, name=f"block_{index}")(x, lengths, fit)
        x, summary = jnp.split(nn.RMSNorm()(x).reshape(frames, texts, -1, width), [cells], axis=2)
        logits = Dense(config.fusion_heads, kernel_init=_SMALL)(x).swapaxes(-1, -2) - FIRST_THRESHOLD
        focus = _focus(logits)
        parts = [summary, focus @ x, GAIN * focus, GAIN / 2 * nn.sigmoid(logits + 1), GAIN * (focus.sum(axis=-1) - 0.5)]
        flat = jnp.concatenate([part.reshape(frames, texts, -1) for part in parts], axis=-1)
        return nn.relu(Dense(config.core_width)(flat)), logits

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        encoding, logits = self._encode(grid, grounding, tokens)
        return Fused(encoding, _focus(logits))

    def _judging(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        """The first slot must find something for a frame's own text, and nothing for another lane's.

        Cloning alone does not teach it to use the words' fit within a few thousand updates.
        """
        grid, keys, own = (part[::JUDGED_EVERY] for part in (grid, grounding.keys, tokens))
        other = jnp.roll(own, len(own) // 2, axis=0)
        logits = self._encode(grid, grounding._replace(keys=keys), jnp.stack([own, other], axis=1))[1]
        found = nn.logsumexp(logits[:, :, 0].astype(jnp.float32), axis=-1)
        has_text, is_own = jnp.stack([own, other], axis=1)[..., 0] > END, jnp.array([True, False])
        return presence_loss(found, has_text & is_own, has_text & ~is_own & (other != own).any(axis=-1)[:, None])

    def match_instructions(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int) -> Matches:
        matches = super().match_instructions(grid, grounding, tokens, size)
        return matches._replace(loss=self._judging(grid, grounding, tokens))

    def match_captions(
        self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int, word_pairs: bool
    ) -> Matches:
        matches = super().match_captions(grid, grounding, tokens, size, word_pairs)
        return matches._replace(loss=self._judging(grid, grounding, tokens))


def _focus(logits: jax.Array) -> jax.Array:
    """It sums to the probability that some cell is meant."""
    return nn.softmax(logits) * nn.sigmoid(nn.logsumexp(logits, axis=-1, keepdims=True))
