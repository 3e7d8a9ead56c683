"""Ray tests of primitives: a box, or a quadric clipped to its box.

A hit is one int32: the bits of its depth, with the lowest replaced by the thing, its paint and its light.
Positive floats order as their bits do, so one integer minimum finds the nearest hit and brings those along.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from .. import geometry
from ..catalogue import Parts
from .camera import FULL_LIGHT

LIGHT_BITS, PAINT_BITS, THING_BITS = 5, 3, 5
MISS = 0x7F000000
NEAR = 0.05
LIGHT = (3.3, 2.3)  # the level direction that it comes from, scaled by its contrast
UNDERSIDE_LIGHT = 16


class Patches(NamedTuple):
    """Square patches of rays, each in the frame of one thing. The last axis counts patches, so it vectorises."""

    thing: jax.Array  # [patch]
    facing: jax.Array  # [2, patch], the thing's heading
    eye: jax.Array  # [3, patch]
    x: jax.Array  # [column, patch]
    y: jax.Array  # [column, patch]
    slope: jax.Array  # [row, patch]
    parts: Parts  # [part, 3, patch] and [part, patch]


class _Halves(NamedTuple):
    """The per-column or the per-row half of each part's ray test: `[part, pixel, patch]`."""

    enter: jax.Array  # as hits
    leave: jax.Array
    a: jax.Array  # the quadric is a t² + 2 b t + c = 0
    b: jax.Array


def depth_bits(depth: jax.Array) -> jax.Array:
    return jax.lax.bitcast_convert_type(depth, jnp.int32)


def _hit(depth: jax.Array, details: jax.Array) -> jax.Array:
    return depth_bits(depth) & -(1 << THING_BITS + PAINT_BITS + LIGHT_BITS) | details


def unpack_hit(hit: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the surface, `thing << PAINT_BITS | paint`, and its light."""
    return hit >> LIGHT_BITS & (1 << THING_BITS + PAINT_BITS) - 1, hit & FULL_LIGHT


def _side_light(normal_x: jax.Array, normal_y: jax.Array, direction: jax.Array) -> jax.Array:
    """Light on the face that a ray along `direction` meets, of the two with this normal and its opposite."""
    contrast = (LIGHT[0] * normal_x + LIGHT[1] * normal_y).astype(jnp.int32)
    return 24 + jnp.where(direction < 0, contrast, -contrast)


def _split_tests(patches: Patches, surface: jax.Array) -> tuple[_Halves, _Halves, jax.Array]:
    parts, direction = patches.parts, (patches.x, patches.y, patches.slope)
    eye = patches.eye - parts.center
    # Along a straight axis the quadric is stretched until only the box bounds it.
    weight = jnp.maximum(parts.roundness, 1e-3) / parts.half_size**2
    enter, leave = zip(
        *(geometry.slab(eye[:, i, None], direction[i], parts.half_size[:, i, None]) for i in range(3)),
        strict=True,
    )
    a = [weight[:, i, None] * direction[i] ** 2 for i in range(3)]
    b = [(weight * eye)[:, i, None] * direction[i] for i in range(3)]
    cos, sin = patches.facing
    side_light = jnp.where(
        enter[0] > enter[1],
        _side_light(cos, sin, patches.x),
        _side_light(-sin, cos, patches.y),
    )
    columns = _Halves(
        _hit(jnp.maximum(jnp.maximum(enter[0], enter[1]), NEAR), surface[:, None] | side_light),
        depth_bits(jnp.minimum(leave[0], leave[1])),
        a[0] + a[1],
        b[0] + b[1],
    )
    top_light = jnp.where(patches.slope < 0, FULL_LIGHT, UNDERSIDE_LIGHT)
    rows = _Halves(_hit(enter[2], surface[:, None] | top_light), depth_bits(leave[2]), a[2], b[2])
    return columns, rows, sum((weight * eye**2)[:, i] for i in range(3)) - jnp.float32(1)


def trace_patches(patches: Patches, curved: bool) -> jax.Array:
    """The nearest hits, `[row, column, patch]`. Without `curved`, each part is taken as its box, which is cheap."""
    surface = (patches.thing << PAINT_BITS | patches.parts.paint) << LIGHT_BITS
    columns, rows, c = _split_tests(patches, surface)

    def add_part(hits: jax.Array, tests: tuple[_Halves, _Halves, jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        column, row, c, surface = tests
        row = _Halves(*(half[:, None] for half in row))
        enter, leave = jnp.maximum(column.enter, row.enter), jnp.minimum(column.leave, row.leave)
        if curved:
            a, b = column.a + row.a, column.b + row.b
            discriminant = b * b - a * c
            half_chord, inverse_a = jnp.sqrt(jnp.abs(discriminant)), 1 / a
            # On the unit sphere, the squared half chord is the squared cosine to the normal. Adding 2**23
            # leaves its integer part in the lowest bits.
            light = depth_bits(2.0**23 + 19 + 10 * discriminant * inverse_a) & FULL_LIGHT
            enter = jnp.maximum(enter, _hit((-b - half_chord) * inverse_a, surface | light))
            leave = jnp.where(discriminant > 0, jnp.minimum(leave, depth_bits((half_chord - b) * inverse_a)), 0)
        return jnp.minimum(hits, jnp.where(enter < leave, enter, MISS)), None

    hits = jnp.full((len(patches.slope), *patches.x.shape), MISS)
    # A loop rather than unrolled code, or XLA would redo each half's work for every pixel.
    return jax.lax.scan(add_part, hits, (columns, rows, c, surface))[0]
