"""Walls, doorways, windows, floors and the ceiling."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from .. import geometry
from ..catalogue import pack
from ..types import DOOR_HEIGHT, EYE_HEIGHT, WALL_HEIGHT, House
from .camera import Rays, shade

CEILING = pack((214, 214, 210))
WOODWORK = pack((92, 74, 60))
SKY = pack((176, 208, 236))
WALL_LIGHT = (31, 27)
FRAME_WIDTH = 0.07
SKIRTING_HEIGHT = 0.1
WINDOW_HALF_SIZE = (0.6, 0.45)
WINDOW_MIDDLE = 1.55

# From a row's slope to each pixel's depth and packed colour. What depends on the column alone is already done.
Layer = Callable[[jax.Array], tuple[jax.Array, jax.Array]]


def _by_room(values: jax.Array, east: jax.Array, north: jax.Array) -> jax.Array:
    """`values[room]` as selects, which vectorise where a gather would not."""
    return jnp.where(north, jnp.where(east, values[3], values[2]), jnp.where(east, values[1], values[0]))


def _wall_room(house: House, rays: Rays, depth: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The room from which each column's ray meets the wall at `depth`."""
    before = depth - 1e-3
    return rays.origin[0] + before * rays.x > house.split[0], rays.origin[1] + before * rays.y > house.split[1]


def _outer_walls(house: House, rays: Rays) -> Layer:
    depths = [
        (jnp.where(direction > 0, house.size[axis], 0.0) - rays.origin[axis]) / direction
        for axis, direction in enumerate((rays.x, rays.y))
    ]
    across_x = depths[0] < depths[1]
    depth = jnp.minimum(*depths)
    room = _wall_room(house, rays, depth)
    from_window = jnp.abs(
        jnp.where(
            across_x,
            rays.origin[1] + depth * rays.y - _by_room(house.window_at[:, 0], *room),
            rays.origin[0] + depth * rays.x - _by_room(house.window_at[:, 1], *room),
        )
    )
    paint = shade(_by_room(house.wall_color, *room), jnp.where(across_x, *WALL_LIGHT))

    def trace(slope: jax.Array) -> tuple[jax.Array, jax.Array]:
        z = EYE_HEIGHT + slope * depth
        outside = jnp.maximum(from_window - WINDOW_HALF_SIZE[0], jnp.abs(z - WINDOW_MIDDLE) - WINDOW_HALF_SIZE[1])
        color = jnp.where((outside < FRAME_WIDTH) | (z < SKIRTING_HEIGHT), WOODWORK, paint)
        return depth, jnp.where((outside < 0) & (from_window > FRAME_WIDTH / 3), SKY, color)

    return trace


def _inner_wall(house: House, rays: Rays, axis: int) -> Layer:
    direction = (rays.x, rays.y)
    depth = (house.split[axis] - rays.origin[axis]) / direction[axis]
    depth = jnp.where(depth > 0, depth, geometry.FAR)
    margin = geometry.doorway_margin(house, axis, rays.origin[1 - axis] + depth * direction[1 - axis])
    paint = shade(_by_room(house.wall_color, *_wall_room(house, rays, depth)), WALL_LIGHT[axis])

    def trace(slope: jax.Array) -> tuple[jax.Array, jax.Array]:
        z = EYE_HEIGHT + slope * depth
        inside = jnp.minimum(margin, DOOR_HEIGHT - z)
        color = jnp.where((inside > -FRAME_WIDTH) | (z < SKIRTING_HEIGHT), WOODWORK, paint)
        return jnp.where(inside > 0, geometry.FAR, depth), color

    return trace


def _floor_and_ceiling(house: House, rays: Rays, slope: jax.Array) -> tuple[jax.Array, jax.Array]:
    depth = jnp.where(slope < 0, -EYE_HEIGHT, WALL_HEIGHT - EYE_HEIGHT) / slope
    x, y = rays.origin[0] + depth * rays.x, rays.origin[1] + depth * rays.y
    room = x > house.split[0], y > house.split[1]
    tile = jnp.floor(x * _by_room(house.floor_tiles[:, 0], *room))
    tile += jnp.floor(y * _by_room(house.floor_tiles[:, 1], *room))
    floor = shade(_by_room(house.floor_color, *room), jnp.where(tile > 2 * jnp.floor(tile / 2), 29, 31))
    return depth, jnp.where(slope < 0, floor, CEILING)


def building_layer(house: House, rays: Rays) -> Layer:
    """The empty house."""
    walls = _outer_walls(house, rays), _inner_wall(house, rays, 0), _inner_wall(house, rays, 1)

    def trace(slope: jax.Array) -> tuple[jax.Array, jax.Array]:
        depth, color = _floor_and_ceiling(house, rays, slope)
        for wall_depth, wall_color in (wall(slope) for wall in walls):
            color = jnp.where(wall_depth < depth, wall_color, color)
            depth = jnp.minimum(wall_depth, depth)
        return depth, color

    return trace
