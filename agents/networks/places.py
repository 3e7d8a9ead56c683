"""Maps over the cells as coordinates in each camera. A centroid is finer than a cell, and little data teaches it."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..lab import X

FLOOR = X("floor", 0.3)  # a cell with less than this share of its camera's peak does not pull on the centroid
FAINT, STEEPNESS = X("faint", 0.3), 12  # the peak at which a word counts as half seen, and how quickly that changes
TINY = 1e-30


class Layout(NamedTuple):
    """Of a frame's cells, which lie row by row across all its cameras."""

    rows: int = 0
    columns: tuple[int, ...] = ()  # of each camera

    def by_camera(self, maps: jax.Array) -> list[jax.Array]:
        """From `[frame, map, cell]` to `[frame, map, row, column]`. A user's network with other cells has one row."""
        if maps.shape[-1] != self.rows * sum(self.columns):
            return [maps[:, :, None]]
        return jnp.split(maps.reshape(*maps.shape[:2], self.rows, -1), np.cumsum(self.columns[:-1], dtype=int), -1)


def centroid(weights: jax.Array, shift=None) -> jax.Array:
    """From `[..., row, column]` to `[..., 2]`: down and across, each from −1 to 1."""
    down, across = (np.linspace(-1, 1, 2 * side + 1, dtype=np.float32)[1::2] for side in weights.shape[-2:])
    sums = jnp.stack([weights.sum(axis=-1) @ down, weights.sum(axis=-2) @ across], axis=-1)
    found = sums / weights.sum(axis=(-2, -1))[..., None]
    return found if shift is None else found + 2 * shift[:, None] / np.float32(weights.shape[-2:])


def keypoints(logits: jax.Array, layout: Layout, shift=None) -> jax.Array:
    """A spatial softmax of learned maps, `[frame, map, cell]`. Returns `[frame, feature]`."""
    views = layout.by_camera(logits.astype(jnp.float32))
    return jnp.concatenate([centroid(nn.softmax(view, (-2, -1)), shift) for view in views], -1).reshape(len(logits), -1)


def heat_of(focus: jax.Array) -> jax.Array:
    """A focus is its heat map squared, and scaled so that it sums to the map's peak."""
    focus = focus.astype(jnp.float32) + TINY
    return focus.sum(axis=-1, keepdims=True) * jnp.exp((jnp.log(focus) - jnp.log(focus.max(-1, keepdims=True))) / 2)


def pointed_at(focus: jax.Array, layout: Layout, dimming: jax.Array | float, shift=None) -> jax.Array:
    """For each slot and camera, whether the instruction points at something and where. Returns `[frame, feature]`.

    `dimming`, `[frame, slot, camera]`, scales the peaks.
    """
    views = layout.by_camera(heat_of(focus))
    peaks = [jax.lax.stop_gradient(view.max(axis=(-2, -1), keepdims=True)) + TINY for view in views]
    places = jnp.stack([centroid(nn.relu(v / p - FLOOR) ** 2 + 1e-6, shift) for v, p in zip(views, peaks, strict=True)], axis=2)
    peak = jnp.stack([view.max(axis=(-2, -1)) for view in views], axis=2) * dimming
    seen = nn.sigmoid(STEEPNESS * (peak - FAINT))[..., None]
    parts = [4 * places * seen, 2 * seen - 1]
    if X("peak", 0):
        parts.append(4 * peak[..., None] - 2)
    return jnp.concatenate(parts, axis=-1).reshape(len(focus), -1)


def near(focus, layout):
    views = layout.by_camera(heat_of(jax.lax.stop_gradient(focus[:, :1])))
    out = []
    for view in views:
        view = view / view.max(axis=(-2, -1), keepdims=True)
        wide = jax.lax.reduce_window(view, -jnp.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 1, 1), "SAME")
        out.append(jnp.log(wide + 1e-6))
    return jnp.concatenate(out, axis=-1).reshape(len(focus), 1, -1)
