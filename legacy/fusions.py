"""The fusions of formats 1 to 3, as far as acting needs them."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..agents.config import NetworkConfig
from ..agents.networks.alignment import Alignment
from ..agents.networks.fusion import Fused
from ..agents.networks.language import Grounding, shift_right
from ..agents.networks.layers import Dense
from ..data.vocabulary import END, MAX_TEXT_LENGTH, UNKNOWN

IDENTITY_WIDTH, CONTEXT_WORDS, ROLE_WIDTH, READ_WIDTH, GAIN, NEVER = 6, 3, 32, 8, 4, -1e4
FIT_GAIN, THRESHOLD, SHARPNESS, STAY, LEAST_SURE, SOFTNESS = 3, -1.0, 4.0, 3.0, -8.0, 0.4

Pair = tuple[jax.Array, jax.Array]


class PointingFusion(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Pair:
        frames, texts, length = tokens.shape
        cells, slots = grid.shape[1], self.config.fusion_heads
        is_word = tokens > END
        fit = jnp.einsum("fpw,fcw->fpc", grounding.words[tokens.reshape(frames, -1)], grounding.keys)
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

        found = focus.sum(axis=-1)
        read = jnp.einsum("fpc,fcr->fpr", focus.reshape(frames, -1, cells), Dense(READ_WIDTH)(grid))
        gist = (identity(tokens) * is_word[..., None]).sum(axis=2)
        summary = [GAIN * focus, read, GAIN * found - GAIN // 2, gist]
        summary = [part.reshape(frames, texts, -1) for part in summary]
        return nn.relu(Dense(self.config.fusion_width)(jnp.concatenate(summary, axis=-1))), focus


def _earlier(x: jax.Array, distance: int) -> jax.Array:
    return jnp.pad(x, ((0, 0), (0, 0), (distance, 0), (0, 0)))[:, :, : x.shape[2]]


class BindingFusion(nn.Module):
    config: NetworkConfig

    def _identity(self, name: str, grounding: Grounding, tokens: jax.Array, scale: float) -> jax.Array:
        table = nn.Embed(len(grounding.words), IDENTITY_WIDTH, embedding_init=nn.initializers.normal(scale), name=name)
        kept = tokens > END
        return table(tokens) * kept[..., None]

    def _roles(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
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
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Pair:
        points = (tokens > UNKNOWN) & grounding.captioned[tokens]
        fit = jnp.einsum("ftlw,fcw->ftlc", grounding.words[tokens], grounding.keys)
        log_fit = nn.log_sigmoid(FIT_GAIN * fit) * points[..., None]

        roles = self._roles(grounding, tokens)
        focus = nn.sigmoid(SHARPNESS * (jnp.einsum("ftls,ftlc->ftsc", roles, log_fit) - THRESHOLD))
        best = nn.softmax(jnp.einsum("ftls,ftlc->ftsc", roles, fit * points[..., None]))
        gist = self._identity("gist", grounding, tokens, 0.0).sum(axis=2)
        summary = [GAIN * focus, GAIN * best, GAIN * focus.max(axis=-1) - GAIN // 2, gist]
        summary = [part.reshape(*tokens.shape[:2], -1) for part in summary]
        encoding = nn.relu(Dense(self.config.fusion_width)(jnp.concatenate(summary, axis=-1)))
        return encoding, focus


def _feed_forward(x: jax.Array, hidden: int) -> jax.Array:
    return x + Dense(x.shape[-1])(nn.relu(Dense(hidden)(nn.LayerNorm()(x))))


class CrossAttentionFusion(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Pair:
        width, (frames, texts, length), cells = self.config.fusion_width, tokens.shape, grid.shape[1]
        position = self.param("position", nn.initializers.normal(0.3), (cells + MAX_TEXT_LENGTH, width))
        seen = nn.LayerNorm()(Dense(width)(jnp.concatenate([grid, grounding.keys], axis=-1)) + position[:cells])
        words = Dense(width)(GAIN * grounding.words)[tokens] + position[cells : cells + length]

        query = Dense(width)(nn.LayerNorm()(words)).reshape(frames, -1, width)
        fit = jnp.einsum("fpw,fcw->fpc", query, seen) / math.sqrt(width)
        nothing = self.param("nothing", nn.initializers.constant(math.log(cells)), ())
        attention = nn.softmax(jnp.concatenate([fit, jnp.full_like(fit[..., :1], nothing)], axis=-1))[..., :cells]
        words += jnp.einsum("fpc,fcw->fpw", attention, Dense(width)(seen)).reshape(words.shape)
        words = nn.LayerNorm()(_feed_forward(words, width))

        is_word = (tokens > END)[..., None]
        shares = nn.softmax(jnp.where(is_word, Dense(self.config.fusion_heads)(words), NEVER), axis=2) * is_word
        summary = Dense(width)(jnp.einsum("ftlh,ftlw->fthw", shares, words).reshape(frames, texts, -1))
        focus = jnp.einsum("ftlh,ftlc->fthc", shares, attention.reshape(frames, texts, length, cells))
        return nn.LayerNorm()(_feed_forward(summary, 4 * width)), focus


class HeatMapFusion(Alignment):
    """Format 3's parsing fusion, which gave the policy whole heat maps, in an order that the task chose."""

    def setup(self) -> None:
        super().setup()
        self.encode, self.order = Dense(self.config.fusion_width), Dense(self.config.fusion_heads**2)

    def _slots(self, grounding: Grounding, tokens: jax.Array, softness: float) -> tuple[jax.Array, ...]:
        """Of one text for each frame: its focus, its heat maps, how sure they are, and its sentence embedding."""
        weights, sentence = self._read(grounding, tokens[:, 0])
        log_heat = softness * jnp.einsum("fls,flc->fsc", weights, self._log_fit(grounding, tokens[:, 0]))[:, None]
        log_peak = log_heat.max(axis=-1, keepdims=True)
        sureness = [GAIN * jnp.exp(log_peak) - GAIN // 2, jnp.maximum(log_peak, LEAST_SURE) / GAIN + 1]
        focus = nn.softmax(2 * log_heat) * jnp.exp(log_peak)
        return focus, GAIN // 2 * jnp.exp(log_heat), jnp.concatenate(sureness, axis=-1), sentence[:, None]

    def _encoded(self, logits: jax.Array, slots: jax.Array, sentence: jax.Array) -> jax.Array:
        ordered = (nn.softmax(logits) @ slots).reshape(len(slots), 1, -1)
        return nn.relu(self.encode(jnp.concatenate([ordered, sentence], axis=-1)))

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        focus, heat, sureness, sentence = self._slots(grounding, tokens, self.config.softness)
        slots = jnp.concatenate([GAIN * focus, heat, sureness], axis=-1)
        order = self.order(jnp.concatenate([slots.reshape(len(grid), 1, -1), sentence], axis=-1))
        order = order.reshape(*slots.shape[:3], -1) + 2 * jnp.eye(slots.shape[2], dtype=slots.dtype)
        return Fused(self._encoded(nn.log_softmax(order, axis=-2), slots, sentence), focus)


class RetiredParsingFusion(HeatMapFusion):
    """Format 2's also read the appearance of what a slot pointed at, and ordered the slots by the frame."""

    def setup(self) -> None:
        super().setup()
        self.look = Dense(READ_WIDTH)
        self.task_order, self.frame_order = (Dense(self.config.fusion_heads**2) for _ in range(2))

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        focus, heat, sureness, sentence = self._slots(grounding, tokens, SOFTNESS)
        read = jnp.einsum("ftsc,fcr->ftsr", focus, self.look(grid))
        slots = jnp.concatenate([GAIN * focus, heat, read, sureness], axis=-1)
        order = (self.task_order(sentence) + self.frame_order(grid).max(axis=1)[:, None]).reshape(*slots.shape[:3], -1)
        return Fused(self._encoded(order + 2 * jnp.eye(slots.shape[2], dtype=slots.dtype), slots, sentence), focus)
