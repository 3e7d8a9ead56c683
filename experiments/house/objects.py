"""An object to teach: its file and its preview."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ...data.files import atomic_write, read_text
from ...data.phrases import is_named
from ...data.vocabulary import Vocabulary
from ...envs.house.kinds import Kind, built_in_kinds, parse_kind
from ...envs.house.render import render
from ...envs.house.types import THINGS
from ...envs.house.world import World
from ..words import teaching

SIDES = (0.2, 0.8)  # metres: a smaller thing is hardly seen, and a larger one crowds its neighbours
VIEWS = 4


def new_name(name: str, known: Vocabulary) -> str:
    """Nor may it be a form of a built-in kind's name, which the agent may never have heard."""
    word, taken = teaching.new_name(name, known), (each for kind in built_in_kinds() for each in kind.names)
    if any(is_named(each, word) and is_named(word, each) for each in taken):
        raise InputError(f"{word!r} already means something to the agent. Choose a new word.")
    return word


def read_object(path: Path, known: Vocabulary) -> Kind:
    text = read_text(path)
    try:
        kind = parse_kind(json.loads(text))
        name, *synonyms = (new_name(name, known) for name in kind.names)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    kind = replace(kind, name=name, synonyms=tuple(synonyms))
    if not kind.portable or kind.surface:
        raise InputError(f"{path}: only a portable object can be taught, and it has no surface.")
    if not SIDES[0] <= (side := max(kind.height, 2 * max(kind.half_size))) <= SIDES[1]:
        raise InputError(f"{path}: its longest side is {side:.2f} m, and must be from {SIDES[0]} to {SIDES[1]} m.")
    if kind.height < 0.05:
        raise InputError(f"{path}: it lies under the floor. Positions are centres, with z up from the floor.")
    return kind


def write_preview(world: World, kind: Kind, path: Path) -> None:
    """The object from several sides: as people see it, and beneath that as the agent does."""
    scene = lightly_jit(world.reset)(jax.random.key(0), 0, world.kind_index(kind.name)).scene
    middle = scene.house.split / 2
    avatar = scene.avatar._replace(position=middle - jnp.array([1.3, 0]), yaw=jnp.float32(0), gaze=jnp.int32(0))

    @lightly_jit
    def views(turn: jax.Array) -> tuple[jax.Array, jax.Array]:
        things = scene.things._replace(
            position=scene.things.position.at[0].set(jnp.append(middle, 0)),
            yaw=jnp.full(THINGS, 2.5 + 2 * jnp.pi * turn / VIEWS),
            color=jnp.full(THINGS, turn),
            present=jnp.arange(THINGS) == 0,
        )
        staged = scene._replace(things=things, avatar=avatar)
        return render(world.catalogue, staged, 320, 240).image, world.render(staged).image

    large, small = (Image.fromarray(np.hstack(row)) for row in zip(*map(views, range(VIEWS)), strict=True))
    enlarged = small.resize(large.size, Image.Resampling.NEAREST)
    with atomic_write(path) as file:
        Image.fromarray(np.vstack([np.array(large), np.array(enlarged)])).save(file, "PNG")
