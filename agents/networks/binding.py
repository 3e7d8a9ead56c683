"""A fusion in which the words of a phrase must agree on a cell, and the policy learns only where that cell is."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END, UNKNOWN
from ..config import NetworkConfig
from .fusion import CONTEXT_WORDS, GAIN, IDENTITY_WIDTH, ROLE_WIDTH, Fused
from .language import Grounding
from .layers import Dense

FIT_GAIN = 3  # so that a word can grow sure of a cell while its embedding is still small
# A cell is in focus once its words' joint log-probability passes the threshold. The policy then sees nearly 0 or 1,
# and cannot tell a word that fits well from one, learned from few captions, that fits just well enough.
THRESHOLD, SHARPNESS = -1.0, 4.0
BLANKED = 0.6  # the share of words whose identity is hidden in training, so that no behaviour comes to rest on a noun
STAY = 3.0  # the logit with which, at first, a word stays in the slot of the word before


def _earlier(x: jax.Array, distance: int) -> jax.Array:
    """For each word of `[frame, text, length, ...]`, the value of the one `distance` before it, or zero."""
    return jnp.pad(x, ((0, 0), (0, 0), (distance, 0), (0, 0)))[:, :, : x.shape[2]]


class BindingFusion(nn.Module):
    """Each word gives each cell a probability, and a slot multiplies those of a run of words.

    Only words that the captions use can point. Any other would learn where the demonstrated targets lie, and
    so point away from a kind that was never one.
    """

    config: NetworkConfig

    def _identity(self, name: str, grounding: Grounding, tokens: jax.Array, scale: float) -> jax.Array:
        table = nn.Embed(len(grounding.words), IDENTITY_WIDTH, embedding_init=nn.initializers.normal(scale), name=name)
        kept = tokens > END
        if self.has_rng("dropout"):
            kept &= jax.random.bernoulli(self.make_rng("dropout"), 1 - BLANKED, tokens.shape)
        return table(tokens) * kept[..., None]

    def _roles(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        """`[frame, text, length, slot]`. The words before a word decide whether it moves on to the next slot."""
        slots = self.config.fusion_heads
        if slots == 1:
            return jnp.ones((*tokens.shape, 1), grounding.keys.dtype)
        identity = self._identity("syntax", grounding, tokens, 0.1)
        context = jnp.concatenate([_earlier(identity, distance + 1) for distance in range(CONTEXT_WORDS)], axis=-1)
        moving = nn.sigmoid(Dense(1)(nn.relu(Dense(ROLE_WIDTH)(GAIN * context))) - STAY)

        def step(role: jax.Array, moving: jax.Array) -> tuple[jax.Array, jax.Array]:
            role += moving * (jnp.roll(role, 1, axis=-1) - role)
            return role, role

        first = nn.one_hot(jnp.zeros(tokens.shape[:2], int), slots, dtype=moving.dtype)
        return jnp.moveaxis(jax.lax.scan(step, first, jnp.moveaxis(moving, 2, 0))[1], 0, 2)

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        points = (tokens > UNKNOWN) & grounding.captioned[tokens]
        fit = jnp.einsum("ftlw,fcw->ftlc", grounding.words[tokens], grounding.keys)
        log_fit = nn.log_sigmoid(FIT_GAIN * fit) * points[..., None]
        # A text fits a frame if each pair of neighbouring words fits some one cell. Each word is in two pairs.
        evidence = (log_fit + _earlier(log_fit, 1)).max(axis=-1) / 2

        roles = self._roles(grounding, tokens)
        focus = nn.sigmoid(SHARPNESS * (jnp.einsum("ftls,ftlc->ftsc", roles, log_fit) - THRESHOLD))
        # The focus saturates, and cloning alone cannot train it. This contest among the cells always has a gradient.
        best = nn.softmax(jnp.einsum("ftls,ftlc->ftsc", roles, fit * points[..., None]))
        # It starts at zero and only the policy trains it, so a word that no instruction had counts as a blanked one.
        gist = self._identity("gist", grounding, tokens, 0.0).sum(axis=2)
        summary = [GAIN * focus, GAIN * best, GAIN * focus.max(axis=-1) - GAIN // 2, gist]
        summary = [part.reshape(*tokens.shape[:2], -1) for part in summary]
        encoding = nn.relu(Dense(self.config.fusion_width)(jnp.concatenate(summary, axis=-1)))
        return Fused(encoding, focus, evidence)
