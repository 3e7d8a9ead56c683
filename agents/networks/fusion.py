"""What a fusion is: the part of the agent that joins a frame with a text, and scores how well the two match."""

from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..config import NetworkConfig
from .language import FIRST_THRESHOLD, Grounding
from .layers import Dense, check_shape

# Embeddings start near 0.1, and attention lies between 0 and 1. This brings both to the size that a layer expects.
GAIN = 4


class Fused(NamedTuple):
    encoding: jax.Array  # [frame, text, width]
    focus: jax.Array  # [frame, text, slot, cell]: where it attends


class Matches(NamedTuple):
    """Of frames that each come with a text, and have been put `in_groups`."""

    scores: jax.Array  # [group, frame, text], with each frame's own text on the diagonal
    costs: jax.Array  # [group, frame]: of the way in which its own text fits, if the fusion prefers some ways
    loss: jax.Array | float = 0.0  # any further one that the fusion has on these frames and texts
    threshold: jax.Array | float = FIRST_THRESHOLD  # b, from which a word fits a cell


class Fusion(Protocol):
    """Both ways to match take tokens `[frame, length]`, and the size of a group."""

    negatives: int
    """How many other texts it can afford to set against each frame."""

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused: ...

    def match_instructions(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int) -> Matches: ...

    def match_captions(
        self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int, word_pairs: bool
    ) -> Matches: ...


def in_groups(frames: jax.Array, size: int) -> jax.Array:
    """From `[frame, ...]` to `[group, size, ...]`. Neighbours, which are of one episode, go to different groups."""
    return frames.reshape(size, -1, *frames.shape[1:]).swapaxes(0, 1)


class WithMatchingHead(nn.Module):
    """Makes a `Fusion` of a module that returns only an encoding, or an encoding and a focus.

    One head scores captions and instructions, since a head for instructions alone would never meet a held-out word.
    """

    config: NetworkConfig
    encoder_class: Any
    negatives: int = 3

    def setup(self) -> None:
        self.encoder, self.head = self.encoder_class(self.config), Dense(1, use_bias=False)

    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        config, cells = self.config, grid.shape[1]
        result, shape = self.encoder(grid, grounding, tokens), (*tokens.shape[:2], config.fusion_heads, cells)
        encoding, focus = result[:2] if isinstance(result, tuple) else (result, jnp.full(shape, 1 / cells))
        check_shape(config.fusion, encoding, "frame, text, feature", *shape[:2])
        check_shape(config.fusion, focus, "frame, text, slot, cell", *shape)
        return Fused(encoding.astype(config.dtype), focus.astype(config.dtype))

    def match_instructions(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int) -> Matches:
        rivals = jnp.tile(in_groups(tokens, size), (size, 1, 1))  # for each frame, its group's texts
        scores = in_groups(self.head(self(grid, grounding, rivals).encoding)[..., 0], size)
        return Matches(scores, jnp.zeros_like(scores[..., 0]))

    def match_captions(
        self, grid: jax.Array, grounding: Grounding, tokens: jax.Array, size: int, word_pairs: bool
    ) -> Matches:
        return self.match_instructions(grid, grounding, tokens, size)
