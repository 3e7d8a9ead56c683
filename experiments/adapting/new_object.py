"""An object to teach: its file, its preview, and the captions that name it."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ...data.files import atomic_write, read_text
from ...data.frame_captions import FrameCaption, checksums
from ...data.labels import read_labels
from ...data.table import Table
from ...data.vocabulary import Vocabulary
from ...envs.house.domain import frames_in_view
from ...envs.house.kinds import Kind, parse_kind
from ...envs.house.narrator import Narrator, Sighting
from ...envs.house.render import render
from ...envs.house.types import THINGS
from ...envs.house.world import World
from ..datasets.collection import scenes_of
from ..runtime.progress import say
from ..words.learning import new_name

SIDES = (0.2, 0.8)  # metres: a smaller thing is hardly seen, and a larger one crowds its neighbours
VIEWS = 4
CHUNK = 2000
CANDIDATES = 20  # frames for each caption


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


def _frames_in_turn(world: World, scenes: Table, rows: np.ndarray) -> Iterator[tuple[int, list[Sighting]]]:
    """Each of these rows with what it shows. They are read in chunks, so a reader may stop early."""
    for start in range(0, len(rows), CHUNK):
        chunk = rows[start : start + CHUNK]
        yield from zip(chunk.tolist(), frames_in_view(world, scenes.take(chunk)), strict=True)


def synthetic_captions(
    world: World, kind: Kind, unnamed: Sequence[Kind], count: int, seed: int, demonstrations: Path
) -> list[tuple[int, str]]:
    """What the narrator says when `kind` is highlighted in random frames that show it. None names `unnamed`.

    A frame's chance follows the object's size in it. In most, it is a few pixels that could be anything.
    """
    states, rng, drawn = scenes_of(demonstrations), random.Random(seed), []
    for row, in_view in _frames_in_turn(world, states, np.array(rng.sample(range(len(states)), len(states)))):
        if subject := next((thing for thing in in_view if thing.kind == kind), None):
            text = Narrator(world.kinds).describe(rng, in_view, subject)
            if not any(other.is_named_in(text) for other in unnamed):
                drawn.append((rng.expovariate(subject.share), row, text))
        if len(drawn) == CANDIDATES * count:
            break
    if len(drawn) < count:
        raise InputError(f"Only {len(drawn)} frames show the {kind.name}: collect more episodes, or enlarge it.")
    return [(row, text) for _, row, text in sorted(drawn)[:count]]


def typed_captions(path: Path, kind: Kind, frames: Table) -> list[tuple[int, str]]:
    """The captions that `innerspeech label` stored for these frames."""
    labels = read_labels(path)
    try:
        captions = [FrameCaption(int(row["frame"]), int(row["checksum"]), str(row["caption"])) for row in labels]
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} should come from `innerspeech label` on this object's demonstrations.") from None
    outside = any(not 0 <= caption.frame < len(frames) for caption in captions)
    if outside or checksums(frames, [c.frame for c in captions]) != [c.checksum for c in captions]:
        raise InputError(f"{path} holds captions of other demonstrations than this object's.")
    naming = sum(kind.is_named_in(caption.text) for caption in captions)
    if not naming:
        raise InputError(f"No caption in {path} names the {kind.name}.")
    say(f"{naming} of {len(captions)} typed captions name the {kind.name}.")
    return [(caption.frame, caption.text) for caption in captions]
