"""What an action does to a scene: walking, collisions, looking and handling."""

import jax
import jax.numpy as jnp

from . import geometry
from .catalogue import Catalogue
from .types import (
    AVATAR_RADIUS,
    EYE_HEIGHT,
    GAZES,
    GRAB,
    LIFT,
    NOTHING,
    PORTABLES,
    REACH,
    RELEASE,
    STRIDE,
    TURNS,
    Action,
    Scene,
)

GRIP_MARGIN = 0.06
ARM = (0.8, -0.25)  # where a held object is, ahead and to the left of the avatar
BELOW_GAZE = (0.45, 0.2)  # how far its base hangs under the line of sight: grabbed, lifted


def is_free(catalogue: Catalogue, scene: Scene, point: jax.Array) -> jax.Array:
    """Whether the avatar can stand at `point`, `[..., 2]`. Portable objects are no obstacle."""
    house = scene.house
    free = ((point > AVATAR_RADIUS) & (point < house.size - AVATAR_RADIUS)).all(axis=-1)
    for axis in (0, 1):
        in_doorway = geometry.doorway_margin(house, axis, point[..., 1 - axis]) > AVATAR_RADIUS / 2
        free &= in_doorway | (jnp.abs(point[..., axis] - house.split[axis]) > AVATAR_RADIUS)
    gaps = geometry.furniture_gaps(catalogue, geometry.furniture_of(scene.things), point)
    return free & (gaps.min(axis=-1) > AVATAR_RADIUS)


def _walk(catalogue: Catalogue, scene: Scene, step: jax.Array) -> jax.Array:
    """Takes the whole step, or else slides along one axis, or else stays.

    A stride is shorter than the band that a wall blocks, so checking its end is enough.
    """
    longer_axis = jnp.arange(2) == jnp.argmax(jnp.abs(step))
    options = scene.avatar.position + jnp.stack([step, step * longer_axis, step * ~longer_axis, 0 * step])
    return options[jnp.argmax(is_free(catalogue, scene, options).at[-1].set(True))]


def aimed_at(catalogue: Catalogue, scene: Scene) -> jax.Array:
    """The portable object that a grab would take: the first in reach on the line of sight, or NOTHING."""
    things, avatar = scene.things, scene.avatar
    portable = jnp.arange(len(things.kind)) < PORTABLES
    offset = avatar.position - things.position[:, :2]
    # A portable object's bounds face the avatar, so that aiming at it does not depend on how it lies.
    yaw = jnp.where(portable, avatar.yaw, things.yaw)
    sides, radius, top = catalogue.half_size[things.kind], catalogue.radius[things.kind], catalogue.top[things.kind]
    if catalogue.variation:
        stretch = geometry.stretches(catalogue, things)
        radius, top = (sides * stretch[:, :2]).max(axis=1), top * stretch[:, 2]
    half_size = jnp.where(portable[:, None], radius[:, None] + GRIP_MARGIN, sides)
    enter, leave = geometry.slab(geometry.rotate(offset, -yaw), geometry.heading(avatar.yaw - yaw), half_size)
    half_height = (top + GRIP_MARGIN * portable) / 2
    above, below = geometry.slab(
        EYE_HEIGHT - things.position[:, 2] - half_height, jnp.array(GAZES)[avatar.gaze], half_height
    )
    enter = jnp.maximum(jnp.maximum(enter.max(axis=1), above), 0)
    ahead = geometry.heading(avatar.yaw)
    wall = geometry.wall_distance(scene.house, avatar.position, ahead[0], ahead[1])
    met = things.present & (enter < jnp.minimum(jnp.minimum(leave.min(axis=1), below), wall))
    met &= ~portable | (geometry.length(offset) <= REACH)
    first = jnp.argmin(jnp.where(met, enter, geometry.FAR))
    return jnp.where(met[first] & portable[first], first, NOTHING)


def _at_arms_length(scene: Scene, offset: tuple[float, float]) -> jax.Array:
    """A point given in the avatar's frame, kept inside the avatar's room."""
    avatar = scene.avatar
    low, high = geometry.room_bounds(scene.house, geometry.room_of(scene.house, avatar.position))
    return jnp.clip(avatar.position + geometry.rotate(jnp.array(offset), avatar.yaw), low + 0.2, high - 0.2)


def drop_point(catalogue: Catalogue, scene: Scene) -> tuple[jax.Array, jax.Array]:
    """Where a released object would land, `[3]`, and whether there is room for it there."""
    point = _at_arms_length(scene, (ARM[0], 0.0))
    furniture = geometry.furniture_of(scene.things)
    under = geometry.furniture_gaps(catalogue, furniture, point) < 0
    height = jnp.where(under, catalogue.top[furniture.kind], 0.0).max()
    return jnp.append(point, height), ~(under & ~catalogue.has_surface[furniture.kind]).any()


def act(catalogue: Catalogue, scene: Scene, action: Action) -> Scene:
    """The hand acts on what the avatar saw. Then the avatar turns, looks and moves."""
    avatar = scene.avatar
    holding = avatar.held != NOTHING
    landing, has_room = drop_point(catalogue, scene)
    releasing = holding & (action.hand == RELEASE) & has_room
    held = jnp.where(~holding & (action.hand == GRAB), aimed_at(catalogue, scene), avatar.held)
    lifted = (avatar.lifted | (holding & (action.hand == LIFT))) & ~releasing

    yaw = (avatar.yaw + jnp.array(TURNS)[action.turn + len(TURNS) // 2]) % (2 * jnp.pi)
    gaze = jnp.clip(avatar.gaze + action.look, 0, len(GAZES) - 1)
    position = _walk(catalogue, scene, STRIDE * action.move * geometry.heading(yaw))
    scene = scene._replace(
        avatar=avatar._replace(
            position=position, yaw=yaw, gaze=gaze, held=jnp.where(releasing, NOTHING, held), lifted=lifted
        )
    )

    height = EYE_HEIGHT + ARM[0] * jnp.array(GAZES)[gaze] - jnp.where(lifted, BELOW_GAZE[1], BELOW_GAZE[0])
    moved_to = jnp.where(releasing, landing, jnp.append(_at_arms_length(scene, ARM), height))
    in_hand = jnp.arange(len(scene.things.kind)) == held
    positions = jnp.where(in_hand[:, None], moved_to, scene.things.position)
    return scene._replace(things=scene.things._replace(position=positions))
