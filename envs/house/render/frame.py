"""A whole frame: trace the things and the building, and colour the pixels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..catalogue import Catalogue, pack
from ..kinds import TRIMS
from ..types import NOTHING, THINGS, Avatar, Scene
from .building import trace_building
from .camera import cast_rays, shade
from .culling import trace_things
from .solids import PAINT_BITS, depth_bits, unpack_hit

SKIN = pack((226, 172, 138))


class Frame(NamedTuple):
    image: jax.Array  # uint8 [height, width, 3]
    ids: jax.Array  # int8 [height, width], each pixel's thing or NOTHING. Learners never receive it.


def _draw_hand(color: jax.Array, avatar: Avatar) -> tuple[jax.Array, jax.Array]:
    """The avatar sees its hand while it holds something. Returns the colours and where the hand is."""
    height, width = color.shape
    right = (jnp.arange(width) + 0.5) / width - 0.86
    below = ((jnp.arange(height)[:, None] + 0.5) - height) / width + jnp.where(avatar.lifted, 0.12, 0.0)
    hand = (right**2 + jnp.minimum(below, 0) ** 2 < 0.07**2) & (avatar.held != NOTHING)
    return jnp.where(hand, SKIN, color), hand


def render(catalogue: Catalogue, scene: Scene, width: int, height: int) -> Frame:
    rays = cast_rays(scene.avatar, width, height)
    hits = trace_things(catalogue, scene, rays)
    surface, light = unpack_hit(hits)
    trims = jnp.array([0, *map(pack, TRIMS.values())])
    paints = jnp.pad(trims, (0, (1 << PAINT_BITS) - len(trims)))
    paints = jnp.where(jnp.arange(len(paints)) == 0, catalogue.palette[scene.things.color, None], paints)
    paint = paints.ravel().at[surface].get(mode="promise_in_bounds")

    depth, color = trace_building(scene.house, rays)
    solid = hits < depth_bits(depth)
    color, hand = _draw_hand(jnp.where(solid, shade(paint, light), color), scene.avatar)
    image = jax.lax.bitcast_convert_type(color, jnp.uint8)[..., :3]
    return Frame(image, jnp.where(solid & ~hand, surface >> PAINT_BITS, NOTHING).astype(jnp.int8))


def pixel_shares(ids: jax.Array) -> jax.Array:
    """`[thing]`: the share of the frame that each thing covers."""
    return jnp.bincount(ids.ravel().astype(jnp.int32) - NOTHING, length=THINGS + 1)[1:] / ids.size
