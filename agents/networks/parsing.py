"""Our fusion: words point at cells, and the policy is told only where they point.

The reader gives word l a weight a_sl in slot s, whose heat map is h_s(c) = ∏_l p(w_l, c)^a_sl.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..lab import X
from .alignment import Alignment
from .fusion import GAIN, Fused
from .language import Grounding
from .layers import Dense

FIRST_ORDER = 2.0  # a logit for the slots' own order
LEAST_SURE = -8.0  # a log-probability


class ParsingFusion(Alignment):
    def setup(self) -> None:
        super().setup()
        self.encode = Dense(self.config.fusion_width)
        self.order = Dense(self.config.fusion_heads**2, kernel_init=nn.initializers.zeros)

    def _in_order(self, slots: jax.Array, sentence: jax.Array) -> jax.Array:
        """The task and the heat maps choose which slot comes first, so one way of walking serves for all."""
        logits = self.order(jnp.concatenate([slots.reshape(*sentence.shape[:2], -1), sentence], axis=-1))
        own_order = FIRST_ORDER * jnp.eye(slots.shape[2], dtype=slots.dtype)
        # Places compete for each slot first. Otherwise all may choose the empty one, and the policy never sees a map.
        return nn.softmax(nn.log_softmax(logits.reshape(*slots.shape[:3], -1) + own_order, axis=-2)) @ slots

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        frames, texts, length = tokens.shape
        weights, sentence = self._read(grounding, tokens.reshape(-1, length))
        weights, sentence = weights.reshape(*tokens.shape, -1), sentence.reshape(frames, texts, -1)
        log_fit = self._log_fit(grounding, tokens.reshape(frames, -1)).reshape(*tokens.shape, -1)
        log_heat = self.config.softness * jnp.einsum("ftls,ftlc->ftsc", weights, log_fit)
        if not X("flat", 0):
            return Fused(sentence, nn.softmax(2 * log_heat) * jnp.exp(log_heat.max(axis=-1, keepdims=True)))
        if self.has_rng("dropout"):
            log_heat -= self._noise(log_heat) * jax.lax.stop_gradient(weights.max(axis=2))[..., None]
        heat, log_peak = jnp.exp(log_heat), log_heat.max(axis=-1, keepdims=True)
        focus = nn.softmax(2 * log_heat) * jnp.exp(log_peak)
        sureness = [GAIN * (jnp.exp(log_peak) - 0.5), jnp.maximum(log_peak, LEAST_SURE) / GAIN + 1]
        slots = self._in_order(jnp.concatenate([GAIN * focus, GAIN / 2 * heat, *sureness], axis=-1), sentence)
        encoding = nn.relu(self.encode(jnp.concatenate([slots.reshape(frames, texts, -1), sentence], axis=-1)))
        return Fused(encoding, focus)
