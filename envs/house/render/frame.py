"""A whole frame: trace the things and the building, and colour the pixels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..catalogue import Catalogue, pack
from ..kinds import TRIMS
from ..types import NOTHING, THINGS, Avatar, Scene
from .building import building_layer
from .camera import cast_rays, shade
from .culling import trace_things
from .solids import PAINT_BITS, depth_bits, unpack_hit

SKIN = pack((226, 172, 138))


class Frame(NamedTuple):
    image: jax.Array  # uint8 [height, width, 3]
    ids: jax.Array  # int8 [height, width], each pixel's thing or NOTHING. Learners never receive it.


def _is_hand(avatar: Avatar, row: jax.Array, width: int, height: int) -> jax.Array:
    """The avatar sees its hand while it holds something."""
    right = (jnp.arange(width) + 0.5) / width - 0.86
    below = ((row + 0.5) - height) / width + jnp.where(avatar.lifted, 0.12, 0.0)
    return (right**2 + jnp.minimum(below, 0) ** 2 < 0.07**2) & (avatar.held != NOTHING)


def render(catalogue: Catalogue, scene: Scene, width: int, height: int) -> Frame:
    rays = cast_rays(scene.avatar, width, height)
    hits, building = trace_things(catalogue, scene, rays), building_layer(scene.house, rays)
    trims = jnp.array([0, *map(pack, TRIMS.values())])
    paints = jnp.pad(trims, (0, (1 << PAINT_BITS) - len(trims)))
    paints = jnp.where(jnp.arange(len(paints)) == 0, catalogue.palette[scene.things.color, None], paints).ravel()

    def draw(row: jax.Array, pixels: jax.Array) -> jax.Array:
        """Replaces a row's hits by words of three bytes of colour and one of the thing."""
        hit = pixels[row]
        (surface, light), (depth, color) = unpack_hit(hit), building(rays.slope[row])
        solid = shade(paints.at[surface].get(mode="promise_in_bounds"), light) | surface >> PAINT_BITS << 24
        word = jnp.where(hit < depth_bits(depth), solid, color | NOTHING << 24)
        word = jnp.where(_is_hand(scene.avatar, row, width, height), SKIN | NOTHING << 24, word)
        return jax.lax.dynamic_update_index_in_dim(pixels, word, row, 0)

    # A loop, or XLA would redo each column's work for every pixel.
    pixels = jax.lax.fori_loop(0, height, draw, hits)
    return Frame(jax.lax.bitcast_convert_type(pixels, jnp.uint8)[..., :3], (pixels >> 24).astype(jnp.int8))


def pixel_shares(ids: jax.Array) -> jax.Array:
    """`[thing]`: the share of the frame that each thing covers."""
    return jnp.bincount(ids.ravel().astype(jnp.int32) - NOTHING, length=THINGS + 1)[1:] / ids.size
