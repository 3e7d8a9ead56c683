"""Words learned from a few examples. Each is the mean of its examples' looks, and points at what is like it."""

from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ...agents.teaching import ROOM
from ...losses.prototypes import unit
from .recognizer import CELL, Recognizer, cell_middles

OBJECTS_IN_VIEW = 3
# Logits. The recognizer was calibrated among dozens of strangers, and a room holds few. The finder is modest.
BENEFIT_OF_DOUBT, OBJECT_ODDS = 3.0, 1.0
# Above this cosine, less the second for a single example, two prototypes are of one thing and so no rivals.
SAME_KIND, SAME_IF_ONE = 0.92, 0.15
# The policy knows words that point at a patch round an object's middle, and hardly at all elsewhere.
PATCH_SHARE, FAINTEST = 0.25, -12.0


class Lexicon(NamedTuple):
    """A row for each familiar kind, and then one for each learned word, or room for one."""

    prototypes: Any  # [row, feature]
    shots: Any  # [row]: how many examples each is of, or zero
    rivals: Any  # [word, row]: 1 where a thing that fits the row better is not what the word names


def of_familiar(looks: list[np.ndarray]) -> Lexicon:
    """With no word learned yet. `looks` has `[example, feature]` for each familiar kind."""
    prototypes = jnp.stack([unit(examples.mean(axis=0)) for examples in looks])
    return Lexicon(prototypes, jnp.array([*map(len, looks)], float), jnp.zeros((0, len(looks))))


def with_word(lexicon: Lexicon, looks: np.ndarray) -> Lexicon:
    """`looks` are `[example, feature]`. It computes on the host, so it needs no compilation."""
    prototypes, shots, rivals = map(np.array, lexicon)
    familiar, row = len(shots) - len(rivals), np.count_nonzero(shots)
    if row == len(shots):
        prototypes, shots, rivals = (
            np.pad(prototypes, ((0, ROOM), (0, 0))),
            np.pad(shots, (0, ROOM)),
            np.pad(rivals, (0, ROOM)),
        )
    prototypes[row], shots[row] = looks.mean(axis=0) / np.linalg.norm(looks.mean(axis=0)), len(looks)
    differs = (shots > 0) & (prototypes @ prototypes[row] < SAME_KIND - SAME_IF_ONE / np.clip(shots, 1, len(looks)))
    rivals[row - familiar], rivals[:, row] = differs, differs[familiar:]
    return Lexicon(prototypes, shots, rivals)


def without_word(lexicon: Lexicon, index: int) -> Lexicon:
    """Later words move up, and leave room for one more."""
    row = len(lexicon.shots) - len(lexicon.rivals) + index
    prototypes, shots, rivals = np.delete(lexicon.prototypes, row, 0), np.delete(lexicon.shots, row), lexicon.rivals
    rivals = np.delete(np.delete(rivals, index, 0), row, 1)
    return Lexicon(np.pad(prototypes, ((0, 1), (0, 0))), np.pad(shots, (0, 1)), np.pad(rivals, (0, 1)))


def pointing(recognizer: Recognizer, lexicon: Lexicon, image: jax.Array) -> jax.Array:
    """`[frame, word, cell]`: the log-probability that a cell shows what a learned word names. `recognizer` is bound."""
    found = recognizer.find(image, OBJECTS_IN_VIEW)
    scale, nameless = recognizer.calibration(jnp.maximum(lexicon.shots, 1))
    cosines = recognizer.looks(image, found.box) @ lexicon.prototypes.T  # [frame, object, row]
    odds = jnp.exp(scale * (cosines - nameless) + BENEFIT_OF_DOUBT)
    own = odds[..., -len(lexicon.rivals) :]
    is_named = jnp.log(own / (1 + own + odds @ lexicon.rivals.T)) + nn.log_sigmoid(found.logit + OBJECT_ODDS)[..., None]

    apart = jnp.abs(found.box[..., None, :2] - cell_middles(*image.shape[1:3]))  # [frame, object, cell, axis]
    falloff = ((nn.relu(apart - CELL / 2) / (PATCH_SHARE * found.box[..., None, 2:])) ** 2).sum(axis=-1)
    return jnp.maximum((is_named[..., None] - falloff[:, :, None]).max(axis=1), FAINTEST)


def learned_maps(recognizer: Recognizer, params: Any, image: jax.Array, is_heard: jax.Array) -> jax.Array | None:
    """`pointing`, for the actor. A recognizer costs more than an agent, so it runs only if such a word `is_heard`."""
    if not len((lexicon := Lexicon(**params["lexicon"])).rivals):
        return None
    point = partial(recognizer.apply, {"params": params["recognizer"]}, lexicon, image, method=pointing)
    return jax.lax.cond(is_heard, point, partial(jnp.zeros_like, jax.eval_shape(point)))
