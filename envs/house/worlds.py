"""One world for each size and set of kinds, so that what is compiled for it is shared."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ...data.compiling import lightly_jit
from .kinds import Kind, built_in_kinds, parse_kind
from .render import Frame, render
from .types import Scene
from .world import World

WIDTH, HEIGHT = 320, 240  # of the frames that people see


@cache
def _world(width: int, height: int, added: tuple[Kind, ...]) -> World:
    return World(width, height, built_in_kinds() + added)


def world_of(width: int, height: int, added: Sequence[Any] = ()) -> World:
    """`added` are kinds in their JSON form."""
    return _world(width, height, tuple(map(parse_kind, added)))


@cache
def camera(world: World, width: int = WIDTH, height: int = HEIGHT) -> Callable[[Scene], Frame]:
    return lightly_jit(lambda scene: render(world.catalogue, scene, width, height))
