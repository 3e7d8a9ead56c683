"""Ways from room to room. Rooms whose numbers differ in one bit share the inner wall across that axis."""

import jax
import jax.numpy as jnp
import numpy as np

from . import geometry
from .types import ROOMS, House, Scene

AXES = np.arange(2)
BEFORE_DOOR, BEYOND_DOOR = 0.6, 0.7
LINING_UP = 2.5  # how far the point that it walks to draws back, for each metre that it is off the doorway's axis


def _doors(house: House, room: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Across each axis: the neighbouring room, the middle of the doorway to it, and whether that is open."""
    half = (room >> (1 - AXES)) & 1
    along = house.door_at[AXES, half]
    middles = jnp.stack([jnp.stack([house.split[0], along[0]]), jnp.stack([along[1], house.split[1]])])
    return room ^ (1 << AXES), middles, house.door_open[AXES, half]


def reachable(house: House) -> jax.Array:
    """`[room]`: whether it has a doorway."""
    return jax.vmap(lambda room: _doors(house, room)[2].any())(jnp.arange(ROOMS))


def next_room(scene: Scene, room: jax.Array, done: jax.Array) -> jax.Array:
    """Where to search after `room`: behind the first doorway to the left, unless only that one is `done`."""
    neighbours, middles, is_open = _doors(scene.house, room)
    offset = geometry.rotate(middles - scene.avatar.position, -scene.avatar.yaw)
    leftwards = (jnp.arctan2(offset[:, 1], offset[:, 0]) / (2 * jnp.pi) + 0.1) % 1  # in turns, from the view's edge
    nearby = neighbours[jnp.argmin(leftwards + done[neighbours] + 2 * ~is_open)]
    opposite = room ^ (ROOMS - 1)
    return jnp.where(done[nearby] & ~done[opposite] & reachable(scene.house)[opposite], opposite, nearby)


def way_to(scene: Scene, room: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A point to walk towards, to pass the next doorway on the way to `room`, and whether there is one to pass."""
    position = scene.avatar.position
    here = geometry.room_of(scene.house, position)
    _, middles, is_open = _doors(scene.house, here)
    leads_on = is_open & (((here ^ room) >> AXES) & 1 == 1)
    axis = jnp.argmin(jnp.where(leads_on, geometry.length(middles - position), geometry.FAR))
    off_axis = jnp.abs(middles[axis] - position)[1 - axis]
    depth = jnp.maximum(BEYOND_DOOR - LINING_UP * off_axis, -BEFORE_DOOR)
    outwards = (axis == AXES) * (1 - 2 * ((here >> axis) & 1))
    return middles[axis] + depth * outwards, here != room
