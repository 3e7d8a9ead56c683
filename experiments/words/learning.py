"""Teaches an agent a word from a few frames, each with a box round what the word names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.update import Params
from ...data.errors import InputError
from ...data.observations import as_pixels
from ...data.phrases import is_named
from ...data.vocabulary import Vocabulary, split_words
from ...envs.house.kinds import built_in_kinds
from ..training.models import TrainedAgent
from .lexicon import Lexicon, with_word
from .recognizer import Recognizer, from_corners

EXAMPLES_PER_CALL = 8
CANDIDATES = 12  # objects in a frame
LEAST_ODDS, LEAST_OVERLAP = -2.5, 0.1  # of an object that a box may be meant for: a logit, and a share of both boxes


def new_name(name: str, known: Vocabulary) -> str:
    """`name` as the agent will hear it, if it is free. It is one token, so "tennis ball" leaves "ball" alone."""
    words = split_words(name) if isinstance(name, str) else []
    if not words:
        raise InputError(f"A name must be a word or words, and {name!r} is not.")
    taken = (each for kind in built_in_kinds() for each in kind.names)
    if not known.unknown_words(name) or any(is_named(each, name) and is_named(name, each) for each in taken):
        raise InputError(f"{' '.join(words)!r} already means something to the agent. Choose a new word.")
    return " ".join(words)


def check_learner(model: TrainedAgent) -> Recognizer:
    if not (recognizer := model.recognizer_module):
        raise InputError(
            "This agent cannot learn a word from a few examples. "
            "Use pretrained-learner, or make it a learner with `innerspeech learner train`."
        )
    return recognizer


def _examples(model: TrainedAgent, images: Any, boxes: Any) -> tuple[np.ndarray, np.ndarray]:
    """One of each may come without a list round it."""
    try:
        corners = np.array(boxes, np.float32, ndmin=2)
    except (TypeError, ValueError):
        corners = np.zeros((1, 0), np.float32)
    given = images if isinstance(images, list | tuple) else [images]
    arrays = [as_pixels(image, model.width, model.height) for image in given]
    frames = [frame for array in arrays for frame in array.reshape(-1, *array.shape[-3:])]
    if not frames or corners.shape != (len(frames), 4):
        raise InputError(
            "Give one image or more, and for each a box of four numbers: left, top, right and bottom, in pixels. "
            f"There are {len(frames)} images, and the boxes have the shape {corners.shape}."
        )
    for number, (left, top, right, bottom) in enumerate(corners.tolist(), 1):
        if not (0 <= left < right <= model.width and 0 <= top < bottom <= model.height):
            raise InputError(
                f"Box {number} is ({left:g}, {top:g}, {right:g}, {bottom:g}). It must be left, top, right and bottom, "
                f"in pixels, within the {model.width}×{model.height} image and not empty."
            )
    return np.array(frames), corners


def _overlap(first: jax.Array, second: jax.Array) -> jax.Array:
    """Of two boxes: what both cover, as a share of what either does."""
    ends = [(box[..., :2] - box[..., 2:] / 2, box[..., :2] + box[..., 2:] / 2) for box in (first, second)]
    both = jax.nn.relu(jnp.minimum(ends[0][1], ends[1][1]) - jnp.maximum(ends[0][0], ends[1][0])).prod(axis=-1)
    return both / (first[..., 2:].prod(axis=-1) + second[..., 2:].prod(axis=-1) - both)


@cache
def _looker(module: Recognizer) -> Callable[..., tuple[jax.Array, jax.Array]]:
    def look(params: Params, images: jax.Array, corners: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The finder's own box is the one cut out, since a person's is loose. Also returns whether there is one."""
        recognizer = module.bind({"params": params})
        found = recognizer.find(images, CANDIDATES)
        overlap = _overlap(found.box, from_corners(corners)[:, None])
        fit = jnp.where(
            (found.logit > LEAST_ODDS) & (overlap > LEAST_OVERLAP), overlap * jax.nn.sigmoid(found.logit), 0
        )
        box = jnp.take_along_axis(found.box, fit.argmax(axis=1)[:, None, None], axis=1)
        return (recognizer.looks(images, box) + recognizer.looks(images, box, True))[:, 0] / 2, fit.any(axis=1)

    return jax.jit(look)


def looks_in(model: TrainedAgent, images: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the object in each box, and whether the agent sees one there."""
    look, calls = _looker(check_learner(model)), -(-len(images) // EXAMPLES_PER_CALL)
    rows = np.resize(np.arange(len(images)), (calls, EXAMPLES_PER_CALL))
    results = [look(model.params["recognizer"], images[own], corners[own].astype(np.float32)) for own in rows]
    looks, seen = (np.concatenate(part)[: len(images)] for part in zip(*results, strict=True))
    return looks, seen


def with_names(model: TrainedAgent, names: Sequence[str], looks: np.ndarray) -> TrainedAgent:
    """The same agent, for which each of `names` now means a thing of these looks."""
    for name in dict.fromkeys(names):
        word, lexicon = new_name(name, model.vocabulary), with_word(Lexicon(**model.params["lexicon"]), looks)
        vocabulary = replace(model.vocabulary, words=(*model.vocabulary.words, word))
        params = model.params | {"lexicon": lexicon._asdict()}
        model = replace(model, vocabulary=vocabulary, learned=(*model.learned, word), params=params)
    return model


def learn(model: TrainedAgent, word: str, images: Any, boxes: Any) -> TrainedAgent:
    check_learner(model)
    new_name(word, model.vocabulary)
    looks, seen = looks_in(model, *_examples(model, images, boxes))
    if not seen.all():
        raise InputError(
            f"The agent sees no portable object in box {seen.argmin() + 1} of {len(seen)}. "
            "Draw it closely round the whole object, or show that from nearer."
        )
    return with_names(model, [word], looks)
