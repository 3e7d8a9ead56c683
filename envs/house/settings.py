"""The settings that only the house has. An experiment's sections inherit them. Imports no JAX."""

from dataclasses import dataclass
from typing import Literal

from ...data.ranges import Count, Share

HOUSE = "house"
HELD_OUT, KNOWN = ("drum",), ("teddy bear",)
Houses = Literal["evaluation", "validation"]
Variation = Literal["none", "unseen wording", "two nouns", "twins", "another room", "absent", "other tasks"]


@dataclass(frozen=True, kw_only=True)
class HouseDemonstrations:
    width: Count = 64
    """Of the house's frames. Any other environment draws them at its own size."""
    height: Count = 48
    people: str | None = None
    """The folder of `innerspeech play`, whose successful episodes are added unless they involve a held-out object."""
    varied: bool = True
    """In the house, with its built-in tasks: free wording, twins, and targets in another room or absent."""


@dataclass(frozen=True, kw_only=True)
class HouseCaptions:
    error_rate: Share = 0.02
    """In the house: the chance that a mention has the wrong colour or noun."""


@dataclass(frozen=True, kw_only=True)
class HouseEvaluation:
    variation: Variation = "none"
    """In the house: what to change in the trials, as the `robustness` study does."""
    houses: Houses = "evaluation"
    """Choose settings in the validation houses, and keep the evaluation ones for the final scores."""


SECTIONS = {"demonstrations": HouseDemonstrations(), "captions": HouseCaptions(), "evaluation": HouseEvaluation()}
