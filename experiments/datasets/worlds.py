"""The world that stored things belong to: the built-in kinds, and any that were added."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.table import is_sealed
from ...envs.house.kinds import Kind, built_in_kinds, parse_kind
from ...envs.house.world import World
from ..training.models import TrainedAgent
from .collection import SCENES, scenes_of


@cache
def _world(width: int, height: int, added: tuple[Kind, ...]) -> World:
    return World(width, height, built_in_kinds() + added)


def world_of(width: int, height: int, added: Sequence[Any] = ()) -> World:
    """One world for each size, so that what is compiled for it is shared. `added` are kinds in their JSON form."""
    return _world(width, height, tuple(map(parse_kind, added)))


def world_of_agent(model: TrainedAgent) -> World:
    return world_of(model.width, model.height, model.added_kinds)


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


def find_demonstrations(folder: Path) -> Path:
    """`folder` is a run's folder, or its demonstrations."""
    for candidate in (folder, folder / "demonstrations"):
        if has_demonstrations(candidate):
            return candidate
    raise InputError(f"{folder} holds no demonstrations. `innerspeech reproduce` collects some.")
