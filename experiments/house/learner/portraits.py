"""Frames in which the avatar looks at one object, with a box round every portable object in view."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ....data.compiling import lightly_jit
from ....envs.house import geometry, physics
from ....envs.house.generator import generate_scene
from ....envs.house.types import EYE_HEIGHT, GAZES, PORTABLES, PORTABLES_PER_ROOM, REST_GAZE, Scene
from ....envs.house.world import World
from ....envs.keys import episode_key
from ....envs.render import bounding_boxes

OBJECTS_PER_HOUSE = PORTABLES_PER_ROOM[0]  # each house gives a portrait of every object in its first room
POSES = 16
LEAST_PIXELS = 0.002  # of the frame's, for a thing to have a box


class Framing(NamedTuple):
    distances: tuple[float, float]
    off_centre: float  # radians
    gaze_slips: float  # how often the avatar looks a step too high or low


AS_SHOWN = Framing((1.1, 2.0), 0.2, 0.0)  # as a person would show a thing
AS_MET = Framing((0.8, 3.2), 0.5, 0.3)  # as an agent comes upon it


class Portraits(NamedTuple):
    images: np.ndarray  # uint8 [portrait, height, width, 3]
    boxes: np.ndarray  # [portrait, thing, 4]: left, top, right and bottom, or zeros. The portrayed object comes first.


def facing(world: World, key: jax.Array, scene: Scene, thing: int | jax.Array, framing: Framing) -> Scene:
    """Stands the avatar before `thing`, in the same room."""
    pose_key, slip_key = jax.random.split(key)
    turn, depth, error = jax.random.uniform(pose_key, (3, POSES))
    (near, far), position, yaw = framing.distances, scene.things.position[thing], 2 * jnp.pi * turn
    distance = near * (far / near) ** depth
    points = position[:2] - distance[:, None] * geometry.heading(yaw)
    same_room = geometry.room_of(scene.house, points) == geometry.room_of(scene.house, position[:2])
    best = jnp.argmax(same_room & physics.is_free(world.catalogue, scene, points))
    slope = (position[2] + world.catalogue.top[scene.things.kind[thing]] / 2 - EYE_HEIGHT) / distance[best]
    slip = jnp.trunc(jax.random.uniform(slip_key, minval=-1) / (1 - framing.gaze_slips)).astype(jnp.int32)
    gaze = jnp.clip(jnp.argmin(jnp.abs(slope - jnp.array(GAZES))) + slip, 0, REST_GAZE)
    yaw = yaw[best] + framing.off_centre * (2 * error[best] - 1)
    return scene._replace(avatar=scene.avatar._replace(position=points[best], yaw=yaw, gaze=gaze))


@cache
def _camera(world: World, framing: Framing) -> Callable[..., tuple[jax.Array, jax.Array]]:
    def portrait(key: jax.Array, scene: Scene, thing: jax.Array) -> tuple[jax.Array, jax.Array]:
        frame = world.render(facing(world, key, scene, thing, framing))
        things = jnp.roll(jnp.arange(PORTABLES, dtype=frame.ids.dtype), -thing)
        is_plain = (frame.ids == things[:, None, None]).mean(axis=(1, 2)) >= LEAST_PIXELS
        return frame.image, bounding_boxes(frame.ids)[things] * is_plain[:, None]

    def house(stream: int, seed: int, number: jax.Array, kinds: jax.Array) -> tuple[jax.Array, jax.Array]:
        scene_key, *keys = jax.random.split(episode_key(stream, seed, number), 1 + OBJECTS_PER_HOUSE)
        scene = generate_scene(world.catalogue, scene_key, jnp.resize(kinds, (PORTABLES,)))
        return jax.vmap(portrait, (0, None, 0))(jnp.stack(keys), scene, jnp.arange(OBJECTS_PER_HOUSE))

    return lightly_jit(jax.vmap(house, (None, None, 0, 0)))


def portraits(
    world: World, kinds: np.ndarray, framing: Framing, stream: int, seed: int, first: int = 0, houses_per_call: int = 8
) -> Portraits:
    """One of each of `kinds`, in a random colour and pose. They are numbered from `first`, which begins a house."""
    calls, taken = -(-len(kinds) // (houses_per_call * OBJECTS_PER_HOUSE)), []
    for call, group in enumerate(np.resize(kinds, (calls, houses_per_call, OBJECTS_PER_HOUSE))):
        numbers = first // OBJECTS_PER_HOUSE + call * houses_per_call + np.arange(houses_per_call)
        taken.append(_camera(world, framing)(stream, seed, numbers, group))
    fields = (np.concatenate(field) for field in zip(*taken, strict=True))
    return Portraits(*(field.reshape(-1, *field.shape[2:])[: len(kinds)] for field in fields))
