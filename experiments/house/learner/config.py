"""Settings for making and scoring an agent that learns words. Imports no JAX."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Interval

from ....agents.config import OptimizerConfig
from ....data.ranges import Count, Seed
from ...config.schema import Houses
from ...words.config import RecognizerConfig

USUAL_SHOTS = 5  # captions from which a word is taught
LESSON_SEED = 1000


@dataclass(frozen=True)
class LearnerConfig:
    """How an agent is made able to learn words."""

    seed: Seed = 0
    """Of the portraits and of training."""
    kinds: Count = 4000
    """Generated kinds to train on."""
    portraits: Count = 40
    """Of each."""
    familiar_portraits: Count = 800
    """Of each built-in kind."""
    variation: Annotated[float, Interval(ge=0, le=0.3)] = 0.1
    """How much the objects of a kind differ in size and proportion."""
    recognizer: RecognizerConfig = RecognizerConfig()
    optimizer: OptimizerConfig = OptimizerConfig(updates=6000, learning_rate=4e-3)
    kinds_per_update: Annotated[int, Ge(2)] = 48
    views_per_update: Annotated[int, Ge(2)] = 5
    """Of each of those kinds."""


@dataclass(frozen=True)
class WordCurveConfig:
    """How a learner is scored."""

    kinds: Annotated[int, Interval(ge=2, le=200)] = 50
    """Generated kinds, which take turns at the episodes."""
    shots: tuple[Count, ...] = (1, 5, 20, 150)
    """The numbers of captions."""
    episodes: Count = 1000
    """For each task, number of captions and group of objects."""
    seed: Seed = 0
    lesson_seed: Seed = LESSON_SEED
    houses: Houses = "evaluation"
    """Choose settings in the validation houses, which have other kinds too."""
