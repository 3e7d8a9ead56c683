import math
from functools import cache, partial

import jax
import numpy as np
import pytest

from innerspeech.envs.house.kinds import COLORS, SHAPES
from innerspeech.envs.house.render import pixel_shares, render
from innerspeech.envs.house.types import EYE_HEIGHT, GAZES, NOTHING, PORTABLES, TAN_HALF_FIELD
from innerspeech.envs.render import bounding_boxes

RED, BLUE = (list(COLORS).index(name) for name in ("red", "blue"))


@cache
def camera(world, width=64, height=48):
    return jax.jit(partial(render, world.catalogue, width=width, height=height))


def marched_ids(world, scene, width, height):
    """The map of things by stepping along each ray, which shares no code with the renderer."""
    pixel, avatar = 2 * TAN_HALF_FIELD / width, scene.avatar
    left, up = np.meshgrid(((width - 1) / 2 - np.arange(width)) * pixel, ((height - 1) / 2 - np.arange(height)) * pixel)
    level = np.exp(1j * avatar.yaw) * (1 + 1j * left)
    depths = np.arange(0.3, 3, 0.004)[:, None, None]
    plane, z = complex(*avatar.position) + depths * level, EYE_HEIGHT + depths * (GAZES[avatar.gaze] + up)
    inside = np.full(z.shape, NOTHING)
    for thing in np.flatnonzero(scene.things.present):
        at = scene.things.position[thing]
        local = (plane - complex(*at[:2])) * np.exp(-1j * scene.things.yaw[thing])
        for part in world.kinds[scene.things.kind[thing]].parts:
            unit = [
                2 * (axis - c) / s
                for axis, c, s in zip((local.real, local.imag, z - at[2]), part.at, part.size, strict=True)
            ]
            rounded = sum(u**2 for u, is_round in zip(unit, SHAPES[part.shape], strict=True) if is_round)
            inside[(np.abs(unit) <= 1).all(axis=0) & (rounded <= 1)] = thing
    return np.take_along_axis(inside, (inside != NOTHING).argmax(axis=0)[None], axis=0)[0]


def test_agrees_with_ray_marching(world, stage):
    placed = {
        0: ("drum", RED, (2.4, 2.2, 0)),
        1: ("teddy bear", BLUE, (2.9, 2.4, 0)),
        2: ("car", RED, (2.9, 1.3, 0.605)),
    }
    scene = stage({**placed, PORTABLES: ("table", BLUE, (3, 1.2, 0))}, yaw=-0.1)
    scene.things.yaw[:3] = 0.3, 2.5, 1.0
    ids, expected = np.asarray(camera(world)(scene).ids), marched_ids(world, scene, 64, 48)
    assert set(expected.ravel()) == {NOTHING, 0, 1, 2, PORTABLES}
    assert (ids != expected).sum() < 0.02 * (expected != NOTHING).sum()


@pytest.mark.parametrize(("width", "height"), [(64, 48), (321, 241)])
@pytest.mark.parametrize("distance", [1.2, 2.4])
def test_a_ball_has_the_size_and_place_that_perspective_gives(world, stage, width, height, distance):
    scene = stage({0: ("ball", RED, (1 + distance, 2, EYE_HEIGHT - 0.23))}, gaze=GAZES.index(0))
    frame = camera(world, width, height)(scene)
    left, top, right, bottom = np.asarray(bounding_boxes(frame.ids))[0]
    diameter = width / TAN_HALF_FIELD * math.tan(math.asin(0.23 / distance))
    assert frame.image.shape == (height, width, 3)
    assert bottom - top == pytest.approx(diameter, abs=2)
    assert (left + right, top + bottom) == (width, height)
    assert pixel_shares(frame.ids)[0] == pytest.approx(math.pi / 4 * diameter**2 / (width * height), rel=0.12)


def test_a_ball_is_shaded_in_its_own_colour(world, stage):
    frame = camera(world)(stage({0: ("ball", BLUE, (2.2, 2, 0.5))}))
    pixels = np.asarray(frame.image)[np.asarray(frame.ids) == 0].astype(float)
    hues = pixels / pixels.max(axis=1, keepdims=True)
    assert np.abs(np.median(hues, axis=0) - np.array(COLORS["blue"]) / max(COLORS["blue"])).max() < 0.02
    assert len(np.unique(pixels[:, 2])) > 5


@pytest.mark.parametrize(("y", "visible"), [(2, True), (3.6, False)])
def test_walls_hide_the_next_room_except_through_the_doorway(world, stage, y, visible):
    ids = camera(world)(stage({0: ("drum", RED, (5, y, 0))})).ids
    assert bool((ids == 0).any()) == visible
    assert bool(bounding_boxes(ids)[0].any()) == visible


def test_a_frame_does_not_depend_on_its_batch(world, states):
    scenes = jax.tree.map(lambda field: field[:6].reshape(2, 3, *field.shape[1:]), states.scene)
    together = jax.jit(jax.vmap(jax.vmap(world.render)))(scenes).image.reshape(6, 48, 64, 3)
    alone = [camera(world)(jax.tree.map(lambda field, i=i: field[i], states.scene)).image for i in range(6)]
    np.testing.assert_array_equal(together, alone)


def test_every_portable_kind_looks_different(world, stage):
    names = [kind.name for kind in world.kinds if kind.portable]
    images = np.array([camera(world)(stage({0: (name, RED, (2.6, 2, 0))}, gaze=1)).image for name in names])
    differing = (images[:, None] != images).any(axis=-1).sum(axis=(2, 3))
    assert len(names) >= 16
    assert differing[~np.eye(len(names), dtype=bool)].min() > 60
