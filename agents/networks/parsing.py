"""A fusion for free wording: a reader decides which words describe what is meant, and those words point at it."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.vocabulary import END, UNKNOWN
from ..config import NetworkConfig
from .fusion import GAIN, READ_WIDTH, Fused, Matches
from .language import Grounding, gru_step
from .layers import Dense

READER_WIDTH = 32
GIST_WIDTH = 8  # room to tell the tasks apart
# In training the reader is not told which word it has this often, so it learns to go by the words round one.
HIDDEN_IF_CAPTIONED, HIDDEN_OTHERWISE = 0.3, 0.1
FIRST_THRESHOLD = 4.0  # about the log of the number of cells, so that at first a word is as likely in view as not
FIRST_GATE, GATE_GAIN = 2.0, 2  # a logit, and its pace: a word may point until instructions show that it should not
SOFTNESS = 0.4  # the policy takes probabilities to this power, so that a faint sighting still shows
# Matching alone leaves "the" pointing at any familiar thing, and a new noun less sure than the demonstrated ones.
WORD_COST, DOUBT_COST, CAPTION_DOUBT_COST = 0.2, 0.2, 0.3
FIRST_ORDER = 2.0  # a logit for the slots' own order
LEAST_SURE = -8.0  # a log-probability


class Reading(NamedTuple):
    roles: jax.Array  # [..., length, slot]: each word's say, from 0 to 1. Slot 0 is what the text is about.
    gist: jax.Array  # [..., feature]


class _TwoWayGru(nn.Module):
    """A GRU in each direction, both in one scan."""

    @nn.compact
    def __call__(self, words: jax.Array, is_word: jax.Array) -> tuple[jax.Array, jax.Array]:
        """From `[text, length, feature]`, each word's context and each text's summary."""
        width = READER_WIDTH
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


class _Reader(nn.Module):
    """Its embeddings and gates start alike, and only instructions train them.

    So a word that no instruction had reads like a hidden one, and takes its role from its place in the sentence.
    """

    slots: int

    @nn.compact
    def __call__(self, tokens: jax.Array, points: jax.Array, words: int) -> Reading:
        tokens = jnp.where(tokens < words, tokens, UNKNOWN)
        told = tokens > UNKNOWN
        if self.has_rng("dropout"):
            hidden = jnp.where(points, HIDDEN_IF_CAPTIONED, HIDDEN_OTHERWISE)
            told &= jax.random.uniform(self.make_rng("dropout"), tokens.shape) > hidden
        identity = nn.Embed(words, READER_WIDTH, embedding_init=nn.initializers.zeros)(tokens) * told[..., None]
        heard = jnp.concatenate([identity, jnp.stack([points, tokens > END], -1).astype(identity.dtype)], -1)
        context, summary = _TwoWayGru()(heard.reshape(-1, *heard.shape[2:]), tokens.reshape(-1, tokens.shape[2]) > END)
        gate = self.param("gate", nn.initializers.zeros, (words, 1))[tokens]
        say = nn.sigmoid(Dense(self.slots)(context)).reshape(*tokens.shape, -1) * nn.sigmoid(
            GATE_GAIN * gate + FIRST_GATE
        )
        say *= points[..., None]
        # Relative to the foremost word, so that how sure a sighting is does not depend on the wording.
        first = say[..., :1] / (say[..., :1].max(axis=-2, keepdims=True) + 1e-6)
        others = say[..., 1:] * (1 - jax.lax.stop_gradient(first))
        return Reading(jnp.concatenate([first, others], axis=-1), Dense(GIST_WIDTH)(summary))


class ParsingFusion(nn.Module):
    """Each word gives each cell a probability, and a slot multiplies those of the words that the reader gives it."""

    config: NetworkConfig

    def setup(self) -> None:
        self.reader = _Reader(self.config.fusion_heads)
        self.threshold = self.param("threshold", nn.initializers.constant(FIRST_THRESHOLD), ())
        self.allowance = self.param("allowance", nn.initializers.constant(FIRST_THRESHOLD), ())
        self.look, self.encode = Dense(READ_WIDTH), Dense(self.config.fusion_width)
        self.task_order, self.frame_order = (
            Dense(self.config.fusion_heads**2, kernel_init=nn.initializers.normal(0.01)) for _ in range(2)
        )

    def _points(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        return (tokens > UNKNOWN) & jnp.take(grounding.captioned, tokens, fill_value=True)

    def _log_joint(self, grounding: Grounding, tokens: jax.Array, roles: jax.Array) -> jax.Array:
        """`[frame, text, slot, cell]`."""
        fit = jnp.einsum("ftlw,fcw->ftlc", grounding.words[tokens], grounding.keys)
        log_fit = nn.log_sigmoid(fit - self.threshold)
        if grounding.learned is not None:
            beyond = tokens - len(grounding.words)
            learned = jax.vmap(lambda maps, words: maps[words])(grounding.learned, beyond.clip(0))
            log_fit = jnp.where(beyond[..., None] >= 0, learned.astype(fit.dtype), log_fit)
        return jnp.einsum("ftls,ftlc->ftsc", roles, log_fit)

    def _in_view(self, grounding: Grounding, tokens: jax.Array) -> jax.Array:
        # Summed over the cells rather than at the best one, so that all of them learn from the start.
        log_odds = grounding.best_fit + jnp.log(grounding.relative_fit.sum(axis=1)) - self.threshold
        each = jnp.take_along_axis(nn.log_sigmoid(log_odds), tokens.reshape(len(tokens), -1), axis=1, mode="clip")
        return each.reshape(tokens.shape) * self._points(grounding, tokens)

    def sought(self, grounding: Grounding, text: jax.Array, rows: jax.Array) -> Matches:
        """How surely each frame shows what each of `text[rows]` is about. `rows` is `[frame, text]`."""
        reading = self.reader(text[:, None], self._points(grounding, text[:, None]), len(grounding.words))
        # With many texts to a frame, it is cheaper to fit each word of the captions once than each word of each text.
        roles, count = reading.roles[:, 0], grounding.best_fit.shape[1]
        says = jnp.zeros((len(text), roles.shape[2], count), roles.dtype)
        says = says.at[jnp.arange(len(text))[:, None], :, text].add(roles, mode="drop")[rows]
        log_fit = nn.log_sigmoid(grounding.keys @ grounding.words[:count].T - self.threshold)
        log_joint, words = jnp.einsum("ftsv,fcv->ftsc", says, log_fit), says.sum(axis=-1)
        # Without an allowance for each word, the reader would hush them before they had learned to point.
        scores = (nn.logsumexp(log_joint, axis=-1) + self.allowance * words).sum(axis=-1)
        return Matches(scores, WORD_COST * words[:, 0, 0] - DOUBT_COST * log_joint[:, 0, 0].max(axis=-1))

    def described(self, grounding: Grounding, tokens: jax.Array, word_pairs: bool) -> Matches:
        """How surely each frame shows all the words of each of `tokens`, `[frame, text, length]`, anywhere."""
        fit = jnp.einsum("flw,fcw->flc", grounding.words[tokens[:, 0]], grounding.keys)
        log_fit = nn.log_sigmoid(fit - self.threshold) * self._points(grounding, tokens[:, 0])[..., None]
        if word_pairs:  # or a new noun may settle on a part that lacks its object's colour, such as a drum's skin
            log_fit = (log_fit[:, :-1] + log_fit[:, 1:]) / 2
        doubt = -log_fit.max(axis=-1).sum(axis=-1)
        return Matches(self._in_view(grounding, tokens).sum(axis=-1), CAPTION_DOUBT_COST * doubt)

    def _in_order(self, slots: jax.Array, gist: jax.Array, grid: jax.Array) -> jax.Array:
        """The task and the frame choose which slot comes first, so one way of walking up to things serves for all."""
        count = slots.shape[2]
        logits = self.task_order(gist) + self.frame_order(grid).max(axis=1)[:, None]
        return (
            nn.softmax(logits.reshape(*slots.shape[:3], count) + FIRST_ORDER * jnp.eye(count, dtype=slots.dtype))
            @ slots
        )

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        roles, gist = self.reader(tokens, self._points(grounding, tokens), len(grounding.words))
        log_joint = SOFTNESS * self._log_joint(grounding, tokens, roles)
        log_found = log_joint.max(axis=-1, keepdims=True)
        focus = nn.softmax(2 * log_joint) * jnp.exp(log_found)
        read = jnp.einsum("ftsc,fcr->ftsr", focus, self.look(grid))
        sureness = [GAIN * jnp.exp(log_found) - GAIN // 2, jnp.maximum(log_found, LEAST_SURE) / GAIN + 1]
        slots = jnp.concatenate([GAIN * focus, GAIN // 2 * jnp.exp(log_joint), read, *sureness], axis=-1)
        gist = gist.reshape(*tokens.shape[:2], -1)
        heeded = self._in_order(slots, gist, grid).reshape(*tokens.shape[:2], -1)
        encoding = nn.relu(self.encode(jnp.concatenate([heeded, gist], axis=-1)))
        return Fused(encoding, focus, self._in_view(grounding, tokens))
