"""The house: `make` gives a dm_env environment, and `World` the pure functions beneath it."""

from .dm_adapter import Environment, make
from .types import Action
from .world import World

__all__ = ["Action", "Environment", "World", "make"]
