"""Settings for making and scoring an agent that learns words. Imports no JAX."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Interval

from ...agents.config import OptimizerConfig
from ...data.ranges import Count, Seed
from ...envs.house.settings import Houses
from ..config.schema import TeachConfig

USUAL_SHOTS = 5  # captions from which a word is taught


@dataclass(frozen=True)
class RecognizerConfig:
    """The network by which an agent learns a new word from a few examples."""

    finder_vision: str = "patch"
    """The vision network of the part that draws a box round each portable object."""
    finder_width: Annotated[int, Ge(4)] = 48
    crop: Annotated[int, Ge(8)] = 24
    """Each object is cut out and scaled to this many pixels a side."""
    width: Annotated[int, Ge(4)] = 128
    blocks: Count = 1
    looks_width: Count = 64
    """Of the vector that stands for an object's looks."""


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
    lesson_seed: Seed = TeachConfig.seed
    houses: Houses = "evaluation"
    """Choose settings in the validation houses, which have other kinds too."""
