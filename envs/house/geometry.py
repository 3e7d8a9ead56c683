"""Small plane-geometry helpers. Points are `[..., 2]` arrays."""

import jax
import jax.numpy as jnp

from .catalogue import Catalogue
from .types import DOOR_HALF_WIDTH, PORTABLES, House, Things

FAR = 1e4
STRETCH_RATES = (101, 211, 307, 401)


def heading(yaw: jax.Array) -> jax.Array:
    return jnp.stack([jnp.cos(yaw), jnp.sin(yaw)], axis=-1)


def rotate(vector: jax.Array, yaw: jax.Array) -> jax.Array:
    x, y = vector[..., 0], vector[..., 1]
    cos, sin = jnp.cos(yaw), jnp.sin(yaw)
    return jnp.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def length(vector: jax.Array) -> jax.Array:
    return jnp.sqrt(vector[..., 0] ** 2 + vector[..., 1] ** 2)


def nonzero(value: jax.Array) -> jax.Array:
    """Keeps divisions finite for rays parallel to an axis."""
    return jnp.where(jnp.abs(value) < 1e-6, 1e-6, value)


def slab(origin: jax.Array, direction: jax.Array, half_size: jax.Array) -> tuple[jax.Array, jax.Array]:
    """When `origin + t * direction` enters and leaves `[-half_size, half_size]`, elementwise."""
    inverse = 1 / nonzero(direction)
    middle, half = -origin * inverse, half_size * jnp.abs(inverse)
    return middle - half, middle + half


def room_of(house: House, point: jax.Array) -> jax.Array:
    return (point[..., 0] > house.split[0]) + 2 * (point[..., 1] > house.split[1])


def room_bounds(house: House, room: jax.Array) -> tuple[jax.Array, jax.Array]:
    beyond = jnp.stack([room % 2, room // 2], axis=-1) > 0
    return jnp.where(beyond, house.split, 0.0), jnp.where(beyond, house.size, house.split)


def doorway_margin(house: House, axis: int, along: jax.Array) -> jax.Array:
    """How far inside a doorway a point on the inner wall across `axis` is. Negative means wall."""
    second_half = along > house.split[1 - axis]
    at = jnp.where(second_half, house.door_at[axis, 1], house.door_at[axis, 0])
    is_open = jnp.where(second_half, house.door_open[axis, 1], house.door_open[axis, 0])
    return jnp.where(is_open, DOOR_HALF_WIDTH - jnp.abs(along - at), -FAR)


def wall_distance(house: House, origin: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """The multiple of the direction `(x, y)` at which a level ray meets a wall."""
    direction = (nonzero(x), nonzero(y))
    distance = jnp.full_like(x, FAR)
    for axis in (0, 1):
        outer = (jnp.where(direction[axis] > 0, house.size[axis], 0.0) - origin[axis]) / direction[axis]
        inner = (house.split[axis] - origin[axis]) / direction[axis]
        margin = doorway_margin(house, axis, origin[1 - axis] + inner * direction[1 - axis])
        distance = jnp.minimum(distance, jnp.where((inner > 0) & (margin < 0), inner, outer))
    return distance


def footprints(catalogue: Catalogue, kind: jax.Array, yaw: jax.Array) -> jax.Array:
    """Half sizes along the house's axes. Furniture only ever stands at right angles to them."""
    half_size = catalogue.half_size[kind]
    return jnp.where((jnp.abs(jnp.sin(yaw)) > 0.5)[..., None], half_size[..., ::-1], half_size)


def stretches(catalogue: Catalogue, things: Things) -> jax.Array:
    """`[thing, 3]`: each thing's sides as multiples of its kind's.

    They follow from the low digits of its yaw, which is random and never changes, so a scene needs no more state.
    """
    draws = 2 * (things.yaw[:, None] * jnp.array(STRETCH_RATES) % 1) - 1
    size, proportions = draws[:, :1], draws[:, 1:]
    return jnp.exp(catalogue.variation * catalogue.portable[things.kind, None] * (size + proportions) / 2)


def furniture_of(things: Things) -> Things:
    return Things(*(field[PORTABLES:] for field in things))


def furniture_gaps(catalogue: Catalogue, furniture: Things, point: jax.Array) -> jax.Array:
    """`[..., piece]`: how far `point` is outside each piece's footprint, along the axis that is furthest."""
    offset = jnp.abs(point[..., None, :] - furniture.position[:, :2])
    gap = offset - footprints(catalogue, furniture.kind, furniture.yaw)
    return jnp.where(furniture.present, jnp.maximum(gap[..., 0], gap[..., 1]), FAR)


def span(mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The first true index along the last axis and one past the last. Both are zero if none is true."""
    index = jnp.arange(mask.shape[-1])
    end = jnp.where(mask, index + 1, 0).max(axis=-1)
    return jnp.minimum(jnp.where(mask, index, mask.shape[-1]).min(axis=-1), end), end
