"""Where words meet the image, and the token-by-token decoder that both the captioner and the agent speak with."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ...data.vocabulary import END, PAD, UNKNOWN
from .layers import Dense, product_of_rows

FIRST_THRESHOLD = 4.0  # b starts where a word fits one cell in fifty, so that nothing is pointed at by chance
MENTION_MARGIN = 1.0  # an object covers a few cells, and each of them should pass the threshold


class Grounding(NamedTuple):
    """A batch of frames, made ready to be talked about. A word fits a cell by `words[word] · keys[cell]`."""

    words: jax.Array  # [vocabulary, width]
    keys: jax.Array  # [frame, cell, width]
    values: jax.Array  # the keys with their position
    best_fit: jax.Array  # [frame, word], of the vocabulary's first words: any later ones are not captioned
    relative_fit: jax.Array  # [frame, cell, word]: exp(fit − best_fit)
    captioned: jax.Array  # [vocabulary]: false for a word that only demonstrations use
    learned: jax.Array | None = None  # [frame, word, cell]: log-probabilities, for tokens beyond the vocabulary

    def total_fit(self) -> jax.Array:
        """log Σ_c exp(e_w · k_c), `[frame, word]`. It is a sum and not the best cell's, so all cells learn at once."""
        return self.best_fit + jnp.log(self.relative_fit.sum(axis=1))


def mentions(
    grounding: Grounding, tokens: jax.Array, threshold: jax.Array | float
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The arguments of `mention_loss`, for frames and their captions, `[frame, length]`."""
    logits = grounding.total_fit() - threshold - MENTION_MARGIN
    words = jnp.arange(logits.shape[1])
    counted = jnp.broadcast_to(grounding.captioned[words] & (words > UNKNOWN), logits.shape)
    return logits, (tokens[..., None] == words).any(axis=1), counted


class Grounder(nn.Module):
    """Holds the one word embedding by which hearing and speaking both refer to what is seen."""

    vocabulary_size: int
    width: int
    uncaptioned: tuple[int, ...] = ()  # these fit all cells alike, which saves most of the work if they are many

    @nn.compact
    def __call__(self, grid: jax.Array) -> Grounding:
        words = self.param("embedding", nn.initializers.normal(0.1), (self.vocabulary_size, self.width))
        position = self.param("position", nn.initializers.normal(0.1), (grid.shape[1], self.width))
        keys = Dense(self.width)(grid)
        captioned = ~np.isin(np.arange(self.vocabulary_size), self.uncaptioned)
        fit = product_of_rows(keys, (words * captioned[:, None])[: np.flatnonzero(captioned)[-1] + 1].T)
        best = jax.lax.stop_gradient(fit.max(axis=1))
        return Grounding(words, keys, keys + position, best, jnp.exp(fit - best[:, None]), jnp.asarray(captioned))


def shift_right(tokens: jax.Array) -> jax.Array:
    """What a decoder has heard before each token. PAD stands for the start."""
    return jnp.concatenate([jnp.full_like(tokens[..., :1], PAD), tokens[..., :-1]], axis=-1)


def _inverse_cdf(logits: jax.Array, uniform: jax.Array) -> jax.Array:
    """Samples with one random number for each token rather than one for each word of the vocabulary."""
    mass = jnp.cumsum(jnp.exp(logits - logits.max(axis=-1, keepdims=True)), axis=-1)
    return (mass < (1 - uniform) * mass[..., -1:]).sum(axis=-1)


def gru_step(state: jax.Array, inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    """`inputs` are projected already, to three times the state's width."""
    (reset, keep, new), recurrent = jnp.split(inputs, 3, -1), jnp.split(state @ kernel, 3, -1)
    new = jnp.tanh(new + nn.sigmoid(reset + recurrent[0]) * recurrent[2])
    return new + nn.sigmoid(keep + recurrent[1]) * (state - new)


class TokenGru(nn.Module):
    """A GRU over tokens. Its input projection is a table, since there are only so many inputs."""

    vocabulary_size: int
    width: int

    def setup(self) -> None:
        self.inputs = nn.Embed(self.vocabulary_size, 3 * self.width, embedding_init=nn.initializers.normal(0.5))
        self.kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.width, 3 * self.width))

    def __call__(self, state: jax.Array, tokens: jax.Array) -> jax.Array:
        """The state after each token: `[..., width]` and `[..., length]` to `[..., length, width]`."""
        kernel = self.kernel

        def step(state: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
            state = gru_step(state, inputs, kernel)
            return state, state

        return jnp.moveaxis(jax.lax.scan(step, state, self.inputs(jnp.moveaxis(tokens, -1, 0)))[1], 0, -2)


class LanguagePrior(nn.Module):
    """p(y): a language model of captions that sees no image."""

    vocabulary_size: int
    width: int

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        start = self.param("start", nn.initializers.zeros, (self.width,))
        start = jnp.broadcast_to(start, (*tokens.shape[:-1], self.width))
        return Dense(self.vocabulary_size)(TokenGru(self.vocabulary_size, self.width)(start, shift_right(tokens)))


Guide = Callable[[jax.Array], jax.Array]
"""From a decoder's weights, `[frame, position, slot]`, to scores for its attention, `[frame, position, cell]`."""


def following(focus: jax.Array, weights: jax.Array) -> jax.Array:
    """The `Guide` of a focus, `[frame, slot, cell]`."""
    return jnp.einsum("fps,fsc->fpc", weights, jnp.log(focus + 1e-3))


class Decoder(nn.Module):
    """An autoregressive policy over the whole vocabulary. Saying END first is silence.

    For each token it attends to some cells. A word's logit is the log of its mean fit to those cells, plus
    what grammar and context say. A `guide` adds attention from elsewhere, as far as the decoder chooses to follow it.
    """

    vocabulary_size: int
    width: int
    word_width: int
    slots: int = 0

    def setup(self) -> None:
        self.start = Dense(self.width)
        self.gru = TokenGru(self.vocabulary_size, self.width)
        self.query = Dense(self.word_width + 1 + self.slots, kernel_init=nn.initializers.normal(0.01))
        self.mix = Dense(self.width)
        self.output = Dense(self.vocabulary_size)

    def _logits(self, grounding: Grounding, states: jax.Array, previous: jax.Array, guide: Guide | None) -> jax.Array:
        """`states` is `[frame, position, width]`, and `previous` the tokens that led to them."""
        query, echo, follow = jnp.split(self.query(states), [self.word_width, self.word_width + 1], axis=-1)
        # Looking for the word just said binds a noun to the thing that its adjective described.
        scores = jnp.einsum("fpw,fcw->fpc", query + (0.5 + echo) * grounding.words[previous], grounding.values)
        if guide:
            scores += guide(follow)
        attention = nn.softmax(scores)
        seen = jnp.einsum("fpc,fcw->fpw", attention, grounding.values)
        fit = jnp.log(attention @ grounding.relative_fit + 1e-12)
        grammar = self.output(states + nn.relu(self.mix(jnp.concatenate([states, seen], axis=-1))))
        unfitted = (0, 0), (0, 0), (0, self.vocabulary_size - fit.shape[-1])
        logits = grammar + jnp.pad(fit, unfitted) + jnp.pad(grounding.best_fit[:, None], unfitted)
        return jnp.where(jnp.arange(self.vocabulary_size) == PAD, -1e4, logits)

    def _first_states(self, context: jax.Array, count: int) -> jax.Array:
        return jnp.repeat(jnp.tanh(self.start(context))[:, None], count, axis=1)

    def __call__(
        self,
        grounding: Grounding,
        context: jax.Array,
        tokens: jax.Array,
        guide: Guide | None = None,
    ) -> jax.Array:
        """Logits for each of `tokens`, `[frame, text, length]`, given those before it."""
        previous = shift_right(tokens)
        states = self.gru(self._first_states(context, tokens.shape[1]), previous)
        states, previous = states.reshape(len(tokens), -1, self.width), previous.reshape(len(tokens), -1)
        return self._logits(grounding, states, previous, guide).reshape(*tokens.shape, -1)

    def sample(
        self,
        grounding: Grounding,
        context: jax.Array,
        keys: jax.Array | None,
        shape: tuple[int, int],
        temperature: float = 1.0,
        guide: Guide | None = None,
    ) -> jax.Array:
        """Draws `[frame, *shape]` tokens, where `shape` is (texts, length). `keys` has one key for each frame.

        Without keys it is greedy.
        """
        count, length = shape
        draws = None if keys is None else jax.vmap(lambda key: jax.random.uniform(key, (length, count, 1)))(keys)

        def step(
            decoder: Decoder, carry: tuple[jax.Array, jax.Array], position: jax.Array
        ) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
            states, previous = carry
            states = decoder.gru(states, previous[..., None])[..., 0, :]
            logits = decoder._logits(grounding, states, previous, guide).astype(jnp.float32)
            if draws is None:
                token = logits.at[..., UNKNOWN].set(-jnp.inf).argmax(axis=-1)  # a known word says more
            else:
                token = _inverse_cdf(logits / temperature, draws[:, position])
            token = jnp.where((position > 0) & (previous <= END), PAD, token)
            return (states, token), token

        start = self._first_states(context, count), jnp.full((len(context), count), PAD, jnp.int32)
        scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False}, out_axes=2)
        return scan(self, start, jnp.arange(length))[1]
