"""Settings of the recognizer. Imports no JAX."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from ...data.ranges import Count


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
