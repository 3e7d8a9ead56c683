"""The kinds of a world as arrays, indexed by kind, for use inside compiled code."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from .kinds import COLORS, MAIN, SHAPES, TRIMS, Kind, Part, Rgb

PAINTS = (MAIN, *TRIMS)


class Parts(NamedTuple):
    """Primitives, padded to one count per kind by repeating the first."""

    center: jax.Array  # [..., 3]
    half_size: jax.Array  # [..., 3]
    roundness: jax.Array  # [..., 3], 1 on the axes along which the part is round
    paint: jax.Array  # [...], index into PAINTS


class Catalogue(NamedTuple):
    parts: Parts  # [kind, part]
    half_size: jax.Array  # [kind, 2]
    radius: jax.Array  # [kind], the larger half size: what a hand or a neighbour must keep clear of
    height: jax.Array
    portable: jax.Array
    has_surface: jax.Array
    top: jax.Array  # the surface's height, or the full height where there is none
    spread: jax.Array  # [kind, 2]
    palette: jax.Array  # [colour], packed RGB
    variation: float = 0.0  # the most by which the log of a portable object's side differs from its kind's


def pack(color: Rgb) -> int:
    """One integer per colour, so that the renderer moves a third of the data."""
    red, green, blue = color
    return red | green << 8 | blue << 16


def build_catalogue(kinds: Sequence[Kind], variation: float = 0.0) -> Catalogue:
    count = max(len(kind.parts) for kind in kinds)
    parts = [kind.parts + kind.parts[:1] * (count - len(kind.parts)) for kind in kinds]
    half_size = np.array([kind.half_size for kind in kinds])

    def of_parts(field: Callable[[Part], object], dtype: type) -> jax.Array:
        return jnp.asarray(np.array([[*map(field, row)] for row in parts], dtype))  # JAX is slow with nested lists

    return Catalogue(
        parts=Parts(
            center=of_parts(lambda part: part.at, float),
            half_size=of_parts(lambda part: [side / 2 for side in part.size], float),
            roundness=of_parts(lambda part: SHAPES[part.shape], float),
            paint=of_parts(lambda part: PAINTS.index(part.paint), int),
        ),
        half_size=jnp.array(half_size),
        radius=jnp.array(half_size.max(axis=1)),
        height=jnp.array([kind.height for kind in kinds]),
        portable=jnp.array([kind.portable for kind in kinds]),
        has_surface=jnp.array([kind.surface is not None for kind in kinds]),
        top=jnp.array([kind.surface.height if kind.surface else kind.height for kind in kinds]),
        spread=jnp.array([kind.surface.spread if kind.surface else (0, 0) for kind in kinds], float),
        palette=jnp.array([pack(color) for color in COLORS.values()]),
        variation=variation,
    )
