"""Random houses: rooms, doorways, furniture, portable objects and the avatar's start.

Each placement draws a fixed number of candidates and takes the first that fits, which keeps every shape static.
"""

import jax
import jax.numpy as jnp
import numpy as np

from . import geometry
from .catalogue import Catalogue, pack
from .types import (
    AVATAR_RADIUS,
    DOOR_HALF_WIDTH,
    FURNITURE_PER_ROOM,
    NOTHING,
    PORTABLES_PER_ROOM,
    REST_GAZE,
    ROOMS,
    Avatar,
    House,
    Scene,
    Things,
)

ROOM_SIDE = (3.8, 4.8)
CANDIDATES = 24
ON_FURNITURE = 0.3
PORTABLE_SPACING = 0.85
# Muted, so that no room is taken for an object's colour.
WALL_COLORS = (
    (196, 186, 168), (168, 184, 196), (176, 190, 168), (198, 178, 172),
    (180, 174, 194), (200, 194, 160), (170, 172, 174), (160, 186, 184),
)  # fmt: skip
FLOOR_COLORS = (
    (150, 120, 92), (122, 102, 86), (128, 130, 134), (108, 120, 112),
    (158, 146, 124), (104, 110, 128), (136, 112, 108), (142, 138, 112),
)  # fmt: skip
FLOOR_TILES = ((1.6, 1.6), (0.0, 3.0), (3.0, 0.0), (1.0, 1.0), (0.0, 0.0))


def _first_fit(clearance: jax.Array) -> jax.Array:
    """The first candidate with no negative clearance, or else the least crowded."""
    return jnp.argmax(jnp.minimum(clearance, 0.0))


def _building(key: jax.Array, start_room: jax.Array) -> tuple[House, jax.Array]:
    """Returns the house and which of its rooms can be entered: three or all four."""
    keys = jax.random.split(key, 7)
    sides = jax.random.uniform(keys[0], (2, 2), minval=ROOM_SIDE[0], maxval=ROOM_SIDE[1])
    split, size = sides[:, 0], sides.sum(axis=1)
    starts = jnp.stack([jnp.zeros(2), split], axis=1)
    margin = DOOR_HALF_WIDTH + 0.4
    door_at = (starts + margin + jax.random.uniform(keys[1], (2, 2)) * (sides - 2 * margin))[::-1]

    rooms = jnp.arange(ROOMS)
    draw = jax.random.randint(keys[2], (), 1, 2 * ROOMS)
    used = (draw >= ROOMS) | (rooms != (start_room + draw) % ROOMS)
    grid = used.reshape(2, 2)  # [row, column]
    door_open = jnp.stack([grid.all(axis=1), grid.all(axis=0)])

    house = House(
        size=size,
        split=split,
        door_at=door_at,
        door_open=door_open,
        window_at=jnp.zeros((ROOMS, 2)),
        wall_color=jax.random.choice(keys[3], jnp.array([pack(c) for c in WALL_COLORS]), (ROOMS,)),
        floor_color=jax.random.choice(keys[4], jnp.array([pack(c) for c in FLOOR_COLORS]), (ROOMS,)),
        floor_tiles=jax.random.choice(keys[5], jnp.array(FLOOR_TILES), (ROOMS,)),
    )
    low, high = geometry.room_bounds(house, rooms)
    window_at = jax.random.uniform(keys[6], (ROOMS, 2), minval=low + 0.9, maxval=high - 0.9)[:, ::-1]
    return house._replace(window_at=window_at), used


def _furnish(catalogue: Catalogue, house: House, key: jax.Array, room: jax.Array) -> Things:
    """Stands furniture with its back to the room's walls, clear of doorways and of each other."""
    kind_key, color_key, wall_key, along_key = jax.random.split(key, 4)
    portable = np.trim_zeros(~np.asarray(catalogue.portable), "b") == 0  # thousands may follow the last furniture
    order = jax.random.uniform(kind_key, portable.shape) + portable
    kinds = jnp.argsort(order)[:FURNITURE_PER_ROOM]
    yaws = jax.random.randint(wall_key, (FURNITURE_PER_ROOM, CANDIDATES), 0, 4) * (jnp.pi / 2)
    alongs = jax.random.uniform(along_key, (FURNITURE_PER_ROOM, CANDIDATES, 1))
    low, high = geometry.room_bounds(house, room)

    doors = jnp.concatenate(
        [
            jnp.stack([jnp.full(2, house.split[0]), house.door_at[0]], axis=-1),
            jnp.stack([house.door_at[1], jnp.full(2, house.split[1])], axis=-1),
        ]
    )
    centers = jnp.concatenate([jnp.full((FURNITURE_PER_ROOM, 2), geometry.FAR), doors])
    halves = jnp.concatenate([jnp.zeros((FURNITURE_PER_ROOM, 2)), jnp.full((4, 2), DOOR_HALF_WIDTH)])

    def place(
        taken: tuple[jax.Array, jax.Array], piece: jax.Array
    ) -> tuple[tuple[jax.Array, jax.Array], tuple[jax.Array, jax.Array, jax.Array]]:
        centers, halves = taken
        half = geometry.footprints(catalogue, kinds[piece], yaws[piece])
        facing = jnp.round(geometry.heading(yaws[piece]))
        share = jnp.where(facing == 0, alongs[piece], (1 - facing) / 2)
        center = low + half + 0.02 + share * (high - low - 2 * half - 0.04)
        gaps = jnp.abs(center[:, None] - centers) - half[:, None] - halves
        clearance = gaps.max(axis=-1).min(axis=-1) - 0.3
        best = _first_fit(clearance)
        fits = clearance[best] >= 0
        centers = centers.at[piece].set(jnp.where(fits, center[best], geometry.FAR))
        return (centers, halves.at[piece].set(half[best])), (center[best], yaws[piece, best], fits)

    placed = jax.lax.scan(place, (centers, halves), jnp.arange(FURNITURE_PER_ROOM))
    center, yaw, present = placed[1]
    color = jax.random.randint(color_key, (FURNITURE_PER_ROOM,), 0, len(catalogue.palette))
    return Things(kinds, color, jnp.pad(center, ((0, 0), (0, 1))), yaw, present)


def _spots(catalogue: Catalogue, house: House, key: jax.Array, room: jax.Array, furniture: Things) -> jax.Array:
    """`[spot, 3]`: places for portable objects in one room, on its floor and on its furniture."""
    count = max(PORTABLES_PER_ROOM)
    share_key, piece_key, raised_key = jax.random.split(key, 3)
    share = jax.random.uniform(share_key, (count, CANDIDATES, 2))
    low, high = geometry.room_bounds(house, room)
    on_floor = low + 0.4 + share * (high - low - 0.8)
    floor_clearance = geometry.furniture_gaps(catalogue, furniture, on_floor).min(axis=-1) - 0.4

    piece = jax.random.randint(piece_key, (count, CANDIDATES), 0, FURNITURE_PER_ROOM)
    kind = furniture.kind[piece]
    offset = geometry.rotate((2 * share - 1) * catalogue.spread[kind], furniture.yaw[piece])
    raised = jax.random.bernoulli(raised_key, ON_FURNITURE, (count, 1)) & (jnp.arange(CANDIDATES) < 4)
    raised &= furniture.present[piece] & catalogue.has_surface[kind]
    points = jnp.where(raised[..., None], furniture.position[piece, :2] + offset, on_floor)
    heights = jnp.where(raised, catalogue.top[kind], 0.0)
    clearances = jnp.where(raised, 0.0, 10 * floor_clearance)

    def place(taken: jax.Array, spot: jax.Array) -> tuple[jax.Array, jax.Array]:
        spacing = geometry.length(points[spot, :, None] - taken).min(axis=-1) - PORTABLE_SPACING
        best = _first_fit(jnp.minimum(clearances[spot], spacing))
        return taken.at[spot].set(points[spot, best]), heights[spot, best]

    taken, height = jax.lax.scan(place, jnp.full((count, 2), geometry.FAR), jnp.arange(count))
    return jnp.concatenate([taken, height[:, None]], axis=-1)


def _spawn(catalogue: Catalogue, house: House, things: Things, key: jax.Array, room: jax.Array) -> Avatar:
    point_key, yaw_key = jax.random.split(key)
    low, high = geometry.room_bounds(house, room)
    points = jax.random.uniform(point_key, (2 * CANDIDATES, 2), minval=low + 0.5, maxval=high - 0.5)
    gaps = geometry.furniture_gaps(catalogue, geometry.furniture_of(things), points).min(axis=-1)
    spacing = geometry.length(points[:, None] - things.position[: PORTABLES_PER_ROOM[0], :2]).min(axis=-1)
    best = _first_fit(jnp.minimum(100 * (gaps - AVATAR_RADIUS - 0.05), spacing - 0.6))
    yaw = jax.random.uniform(yaw_key, maxval=2 * jnp.pi)
    return Avatar(points[best], yaw, jnp.int32(REST_GAZE), jnp.int32(NOTHING), jnp.array(False))


def generate_scene(catalogue: Catalogue, key: jax.Array, portable_kinds: jax.Array) -> Scene:
    """A house that holds one object of each of `portable_kinds`, the first five in the avatar's room."""
    keys = jax.random.split(key, 7)
    rooms = (jax.random.randint(keys[0], (), 0, ROOMS) + jnp.arange(ROOMS)) % ROOMS
    house, used = _building(keys[1], rooms[0])
    furniture = jax.vmap(_furnish, (None, None, 0, 0))(catalogue, house, jax.random.split(keys[2], ROOMS), rooms)
    furniture = furniture._replace(present=furniture.present & used[rooms, None])
    spots = jax.vmap(_spots, (None, None, 0, 0, 0))(
        catalogue, house, jax.random.split(keys[3], ROOMS), rooms, furniture
    )
    portables = Things(
        kind=portable_kinds,
        color=jax.random.randint(keys[4], portable_kinds.shape, 0, len(catalogue.palette)),
        position=jnp.concatenate([spots[i, :count] for i, count in enumerate(PORTABLES_PER_ROOM)]),
        yaw=jax.random.uniform(keys[5], portable_kinds.shape, maxval=2 * jnp.pi),
        present=jnp.concatenate([jnp.full(n, used[rooms[i]]) for i, n in enumerate(PORTABLES_PER_ROOM)]),
    )
    things = jax.tree.map(
        lambda small, large: jnp.concatenate([small, large.reshape(-1, *small.shape[1:])]),
        portables,
        furniture,
    )
    return Scene(house, things, _spawn(catalogue, house, things, keys[6], rooms[0]))
