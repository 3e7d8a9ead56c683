"""Our fusion: words point at cells, and the policy is told only where they point.

The reader gives word l a weight a_sl in slot s, whose heat map is h_s(c) = ∏_l p(w_l, c)^a_sl.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from .alignment import Alignment
from .fusion import Fused
from .language import Grounding


class ParsingFusion(Alignment):
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        """The encoding is the reader's sentence embedding, which has room for little more than the task."""
        frames, texts, length = tokens.shape
        weights, sentence = self._read(grounding, tokens.reshape(-1, length))
        log_fit = self._log_fit(grounding, tokens.reshape(frames, -1)).reshape(*tokens.shape, -1)
        log_heat = self.config.softness * jnp.einsum("ftls,ftlc->ftsc", weights.reshape(*tokens.shape, -1), log_fit)
        focus = nn.softmax(2 * log_heat) * jnp.exp(log_heat.max(axis=-1, keepdims=True))
        return Fused(sentence.reshape(frames, texts, -1), focus)
