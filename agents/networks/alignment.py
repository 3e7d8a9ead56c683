"""Aligns words with the cells that they describe. Both built-in fusions score their matches in this way.

Word w fits cell c with probability p(w, c) = σ(e_w · k_c − b). No part is told which words are nouns or colours.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import UNKNOWN
from ..config import NetworkConfig
from .fusion import Matches, in_groups
from .language import FIRST_THRESHOLD, Grounding
from .layers import product_of_rows
from .reader import Reader, Reading

# Matching alone leaves "the" pointing at any familiar thing, and a caption's word too faint for the policy to follow.
WORD_COST, DOUBT_COST = 0.2, 0.3


class Alignment(nn.Module):
    """A `Fusion`, but for the call that joins a frame with a text."""

    config: NetworkConfig
    negatives: int = 255

    def setup(self) -> None:
        self.reader = Reader(self.config)
        self.threshold = self.param("threshold", nn.initializers.constant(FIRST_THRESHOLD), ())
        self.allowance = self.param("allowance", nn.initializers.constant(FIRST_THRESHOLD), ())

    def _points(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        """Only the captions' words can. Any other would learn to point away from whatever was never a target."""
        return (tokens > UNKNOWN) & jnp.take(grounding.captioned, tokens, fill_value=True)

    def _read(self, grounding: Grounding, tokens: jax.Array) -> Reading:
        return self.reader(tokens, self._points(grounding, tokens), len(grounding.words))

    def _log_fit(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        """log p(w, c) for `[frame, word]` tokens: `[frame, word, cell]`."""
        fit = jnp.einsum("flw,fcw->flc", grounding.words[tokens], grounding.keys)
        log_fit = nn.log_sigmoid(fit - self.threshold)
        if grounding.learned is None:
            return log_fit
        beyond = tokens - len(grounding.words)
        learned = jax.vmap(lambda maps, words: maps[words])(grounding.learned, beyond.clip(0))
        return jnp.where(beyond[..., None] >= 0, learned.astype(fit.dtype), log_fit)

    def match_instructions(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int) -> Matches:
        """How surely a frame has one cell that fits all the words of each slot."""
        words = grounding.words[: grounding.best_fit.shape[1]]
        is_word = nn.one_hot(tokens, len(words), dtype=words.dtype)
        bags = in_groups(jnp.einsum("tls,tlv->tsv", self._read(grounding, tokens).weights, is_word), size)
        log_fit = in_groups(nn.log_sigmoid(product_of_rows(grounding.keys, words.T) - self.threshold), size)
        log_heat, counts = jnp.einsum("gfcv,gtsv->gfcts", log_fit, bags), bags.sum(axis=-1)
        # Without an allowance for each word, the reader would silence them before they had learned to point.
        scores = (nn.logsumexp(log_heat, axis=2) + self.allowance * counts[:, None]).sum(axis=-1)
        return Matches(scores, WORD_COST * counts.sum(axis=-1))

    def match_captions(
        self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int, word_pairs: bool
    ) -> Matches:
        """How surely a frame shows all the words of a caption, anywhere."""
        in_view = nn.log_sigmoid(grounding.total_fit() - self.threshold)
        points = self._points(grounding, tokens)[..., None]
        bags = (nn.one_hot(tokens, in_view.shape[1], dtype=in_view.dtype) * points).max(axis=1)
        log_fit = self._log_fit(grounding, tokens) * points
        if word_pairs:  # or a new noun may settle on a part that lacks its object's colour
            log_fit = (log_fit[:, :-1] + log_fit[:, 1:]) / 2
        doubt = -log_fit.max(axis=-1).sum(axis=-1)
        scores = jnp.einsum("gfv,gtv->gft", in_groups(in_view, size), in_groups(bags, size))
        return Matches(scores, DOUBT_COST * in_groups(doubt, size), threshold=self.threshold)
