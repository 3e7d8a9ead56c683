"""Traces only the screen windows of the things in view.

Windows are cut into square patches, and the patches of a whole batch of frames form one work list. A frame
therefore costs what it shows, however crowded the other frames of its batch are.
"""

from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .. import geometry
from ..catalogue import Catalogue, Parts
from ..types import EYE_HEIGHT, PORTABLES, Scene
from .camera import Rays
from .solids import MISS, NEAR, Patches, trace_patches

CURVED_PATCH, BOX_PATCH = 8, 16
LARGE_HEIGHT = 96  # from which windows are so large that patches of twice the side take less time


class _Views(NamedTuple):
    """Each thing as the avatar sees it: `[thing, ...]`."""

    kind: jax.Array
    facing: jax.Array  # [thing, 2]
    eye: jax.Array  # [thing, 3], in the thing's own frame
    start: jax.Array  # [thing, 2], the first row and column of its window
    extent: jax.Array  # [thing, 2], zero when out of view
    stretch: jax.Array | None  # [thing, 3], if things vary


def _views(catalogue: Catalogue, scene: Scene, rays: Rays) -> _Views:
    things = scene.things
    level_eye = geometry.rotate(rays.origin - things.position[:, :2], -things.yaw)
    eye = jnp.concatenate([level_eye, EYE_HEIGHT - things.position[:, 2:]], axis=1)
    cos, sin = jnp.cos(things.yaw)[:, None], jnp.sin(things.yaw)[:, None]
    half_size, height, stretch = catalogue.half_size[things.kind], catalogue.height[things.kind], None
    if catalogue.variation:
        stretch = geometry.stretches(catalogue, things)
        half_size, height = half_size * stretch[:, :2], height * stretch[:, 2]
    wall = geometry.wall_distance(scene.house, rays.origin, rays.x, rays.y)
    enter_x, leave_x = geometry.slab(eye[:, :1], cos * rays.x + sin * rays.y, half_size[:, :1])
    enter_y, leave_y = geometry.slab(eye[:, 1:2], cos * rays.y - sin * rays.x, half_size[:, 1:])
    enter = jnp.maximum(jnp.maximum(enter_x, enter_y), NEAR)
    columns = (enter < jnp.minimum(jnp.minimum(leave_x, leave_y), wall)) & things.present[:, None]

    ahead = geometry.heading(scene.avatar.yaw - things.yaw)
    depth, slack = -(level_eye * ahead).sum(axis=1), (half_size * jnp.abs(ahead)).sum(axis=1)
    near, far = jnp.maximum(depth - slack, NEAR), jnp.maximum(depth + slack, NEAR)
    bottom, top = -eye[:, 2], height - eye[:, 2]
    rows = (rays.slope >= jnp.minimum(bottom / near, bottom / far)[:, None]) & (
        rays.slope <= jnp.maximum(top / near, top / far)[:, None]
    )
    start, end = zip(geometry.span(rows), geometry.span(columns), strict=True)
    start_at = jnp.stack(start, axis=1)
    return _Views(things.kind, geometry.heading(things.yaw), eye, start_at, jnp.stack(end, axis=1) - start_at, stretch)


def _parts_of(parts: Parts, view: _Views) -> Parts:
    """Those of each patch's thing, with patches as the last axis."""
    parts = jax.tree.map(lambda table: jnp.moveaxis(table[view.kind], 0, -1), parts)
    if view.stretch is None:
        return parts
    return parts._replace(center=parts.center * view.stretch.T, half_size=parts.half_size * view.stretch.T)


def _trace_windows(
    hits: jax.Array, parts: Parts, rays: Rays, views: _Views, first_thing: int, curved: bool
) -> jax.Array:
    """Adds a group of things to `hits`. `hits`, `rays` and `views` have a leading axis of frames."""
    frames, height, width = hits.shape
    things = views.kind.shape[1]
    side = (CURVED_PATCH if curved else BOX_PATCH) * (2 if height >= LARGE_HEIGHT else 1)
    side = min(side, height, width)
    views = jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), views)
    grid = -(-views.extent // side)
    counts = grid[:, 0] * grid[:, 1]
    ends = jnp.cumsum(counts)
    # Large enough to keep an accelerator busy, small enough that the last round wastes little.
    per_round = max(32, frames)
    offsets = jnp.arange(side)[:, None]

    def trace_round(round_: jax.Array, hits: jax.Array) -> jax.Array:
        patch = round_ * per_round + jnp.arange(per_round)
        # Patches past the end of the list trace some part of the last window's frame, which is harmless.
        window = jnp.searchsorted(ends, jnp.minimum(patch, ends[-1] - 1), "right", method="scan_unrolled")
        frame, view = window // things, jax.tree.map(lambda field: field[window], views)
        cell = jnp.stack(jnp.divmod(patch - ends[window] + counts[window], grid[window, 1]), axis=1)
        corner = jnp.minimum(view.start + side * cell, jnp.array([height, width]) - side)
        x, y = (direction[frame, corner[:, 1] + offsets] for direction in (rays.x, rays.y))
        cos, sin = view.facing.T
        patches = Patches(
            thing=first_thing + window % things,
            facing=view.facing.T,
            eye=view.eye.T,
            x=cos * x + sin * y,
            y=cos * y - sin * x,
            slope=rays.slope[frame, corner[:, 0] + offsets],
            parts=_parts_of(parts, view),
        )
        return jax.lax.scatter_min(
            hits,
            jnp.concatenate([frame[:, None], corner], axis=1),
            trace_patches(patches, curved).transpose(2, 0, 1),
            jax.lax.ScatterDimensionNumbers((1, 2), (0,), (0, 1, 2)),
            mode="promise_in_bounds",
        )

    return jax.lax.fori_loop(0, -(-ends[-1] // per_round), trace_round, hits)


def trace_things(catalogue: Catalogue, scene: Scene, rays: Rays) -> jax.Array:
    """The nearest hit on any thing, `[height, width]`."""

    @jax.custom_batching.custom_vmap
    def trace_frames(rays: Rays, views: _Views) -> jax.Array:
        hits = jnp.full((*rays.slope.shape, rays.x.shape[1]), MISS)
        for group, curved in ((slice(0, PORTABLES), True), (slice(PORTABLES, None), False)):
            members = jax.tree.map(itemgetter((slice(None), group)), views)
            hits = _trace_windows(hits, catalogue.parts, rays, members, group.start, curved)
        return hits

    @trace_frames.def_vmap
    def join_batches(size: int, batched: Any, *arguments: Any) -> tuple[jax.Array, bool]:
        def join(is_batched: bool, field: jax.Array) -> jax.Array:
            field = field if is_batched else jnp.broadcast_to(field, (size, *field.shape))
            return field.reshape(-1, *field.shape[2:])

        hits = trace_frames(*jax.tree.map(join, tuple(batched), arguments))
        return hits.reshape(size, -1, *hits.shape[1:]), True

    one_frame = jax.tree.map(partial(jnp.expand_dims, axis=0), (rays, _views(catalogue, scene, rays)))
    return trace_frames(*one_frame)[0]
