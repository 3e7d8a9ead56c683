"""A learner: an agent inside a recognizer, which points for the words that it is taught."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.update import Params
from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ..config.settings import from_json
from ..training.models import Lesson, TrainedAgent
from ..training.policy import Policy
from .config import RecognizerConfig
from .lexicon import Lexicon, learned_maps, with_word, without_word
from .recognizer import Recognizer, from_corners

EXAMPLES_PER_CALL = 8
CANDIDATES = 12  # objects in a frame
LEAST_ODDS, LEAST_OVERLAP = -2.5, 0.1  # of an object that a box may be meant for: a logit, and a share of both boxes
CLICKED, UNMARKED = 0.2, 0.4  # the sides of the box that stands in for a click, and for no mark, as shares of a frame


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

    return lightly_jit(look)


@dataclass(frozen=True)
class _Recognizing(Policy):
    recognizer: Recognizer

    def learned(self, params: Params, image: jax.Array, text: jax.Array) -> jax.Array | None:
        return learned_maps(self.recognizer, params, image, (text >= self.agent.vocabulary_size).any())


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner(TrainedAgent):
    """Its `params` also have a `recognizer` and a `lexicon`."""

    recognizer: RecognizerConfig

    @classmethod
    def _parse(cls, card: dict[str, Any]) -> dict[str, Any]:
        return super()._parse(card) | {"recognizer": from_json(RecognizerConfig, card["recognizer"], "recognizer")}

    @property
    def recognizer_module(self) -> Recognizer:
        return Recognizer(self.recognizer, self.vision_class)

    @property
    def policy(self) -> Policy:
        return _Recognizing(**vars(super().policy), recognizer=self.recognizer_module)

    @property
    def _lexicon(self) -> Lexicon:
        return Lexicon(**self.params["lexicon"])

    def looks_in(self, images: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the object in each box, and whether the agent sees one there."""
        look, calls = _looker(self.recognizer_module), -(-len(images) // EXAMPLES_PER_CALL)
        rows = np.resize(np.arange(len(images)), (calls, EXAMPLES_PER_CALL))
        results = [look(self.params["recognizer"], images[own], corners[own].astype(np.float32)) for own in rows]
        looks, seen = (np.concatenate(part)[: len(images)] for part in zip(*results, strict=True))
        return looks, seen

    def looks_in_lesson(self, lesson: Lesson) -> np.ndarray:
        """A photo without a mark must have the object in its middle."""
        boxes, size = lesson.boxes[:, 0], np.array([-self.width, -self.height, self.width, self.height]) / 2
        boxes = np.where(boxes[:, :1] == boxes[:, 2:3], boxes + CLICKED * size, boxes)
        looks, seen = self.looks_in(lesson.images, np.where(np.isnan(boxes), abs(size) + UNMARKED * size, boxes))
        if not seen.all():
            place = "the middle of image" if np.isnan(lesson.boxes[seen.argmin()]).all() else "box"
            raise InputError(
                f"The agent sees no portable object in {place} {seen.argmin() + 1} of {len(seen)}. "
                "Draw a box closely round the whole object, or show that from nearer."
            )
        return looks

    def looks_of(self, word: str) -> np.ndarray:
        """Stand-ins for the examples that it has had of a word: its prototype, once for each."""
        prototypes, shots, rivals = self._lexicon
        if word not in self.learned:
            return prototypes[:0]
        row = len(shots) - len(rivals) + list(self.learned).index(word)
        return np.repeat(prototypes[row : row + 1], int(shots[row]), axis=0)

    def with_looks(self, word: str, looks: np.ndarray) -> Self:
        """The same agent, for which `word` now means a thing of these looks."""
        lexicon = with_word(self._lexicon, looks)._asdict()
        return replace(self.with_word(word), params=self.params | {"lexicon": lexicon})

    def without_row(self, index: int) -> Self:
        return self.trained(self.params | {"lexicon": without_word(self._lexicon, index)._asdict()})
