"""The house that stored demonstrations were collected in."""

from pathlib import Path

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.table import is_sealed
from ...envs.house.world import World
from ...envs.house.worlds import world_of
from ..datasets.collection import SCENES, scenes_of


def is_of_the_house(folder: Path) -> bool:
    return is_sealed(folder / SCENES) and "added_kinds" in scenes_of(folder).details


def world_of_demonstrations(folder: Path) -> World:
    """With the kinds in their stored order, which a user may have chosen. Its tasks are the built-in ones."""
    if not is_of_the_house(folder):
        raise InputError(f"This needs demonstrations that were collected in the house, and those in {folder} were not.")
    height, width, _ = Demonstrations(folder).frames.row_shape
    notes = scenes_of(folder).details
    world = world_of(width, height, notes["added_kinds"])
    by_name = {kind.name: kind for kind in world.kinds}
    kinds = tuple(by_name[name] for name in notes["kinds"])
    return world if kinds == world.kinds else World(width, height, kinds)
