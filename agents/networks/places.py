"""Maps over the cells as coordinates in each camera. A centroid is finer than a cell, and little data teaches it."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

FLOOR = 0.1  # a cell with less than this share of its camera's peak does not pull on the centroid
WINDOW = 2.0  # in cells: how far round the peak a centroid looks, so that a second sighting does not pull on it
FAINT, STEEPNESS = 0.3, 12  # the peak at which a word counts as half seen, and how quickly that changes
NEARNESS = 5  # how strongly a keypoint of an object is kept beside that object
TINY = 1e-30


class Layout(NamedTuple):
    """Of a frame's cells, which lie row by row across all its cameras."""

    rows: int = 0
    columns: tuple[int, ...] = ()  # of each camera

    def as_grid(self, cells: Any) -> Any:
        """From `[frame, cell]` to `[frame, row, column]`. A user's network with other cells has one row."""
        return cells.reshape(len(cells), self.rows if cells.shape[1] == self.rows * sum(self.columns) else 1, -1)

    def by_camera(self, maps: jax.Array) -> list[jax.Array]:
        """From `[frame, map, cell]` to `[frame, map, row, column]`. A user's network with other cells has one row."""
        if maps.shape[-1] != self.rows * sum(self.columns):
            return [maps[:, :, None]]
        rows = maps.reshape(*maps.shape[:2], self.rows, sum(self.columns))
        return jnp.split(rows, np.cumsum(self.columns[:-1], dtype=int), axis=-1)


def heat_of(focus: jax.Array) -> jax.Array:
    """A focus is its heat map squared, and scaled so that it sums to the map's peak."""
    focus = focus.astype(jnp.float32) + TINY
    return focus.sum(axis=-1, keepdims=True) * jnp.exp((jnp.log(focus) - jnp.log(focus.max(-1, keepdims=True))) / 2)


def centroid(weights: jax.Array, shift: jax.Array) -> jax.Array:
    """From `[frame, map, row, column]` to `[frame, map, 2]`: down and across, each from −1 to 1.

    `shift`, `[frame, 2]`, is where each frame's corner lay before the frame was moved, in cells. It is added back.
    """
    down, across = (np.linspace(-1, 1, 2 * side + 1, dtype=np.float32)[1::2] for side in weights.shape[-2:])
    sums = jnp.stack([weights.sum(axis=-1) @ down, weights.sum(axis=-2) @ across], axis=-1)
    return sums / weights.sum(axis=(-2, -1))[..., None] + 2 * shift[:, None] / np.array(weights.shape[-2:], np.float32)


def _round_the_peak(heat: jax.Array) -> jax.Array:
    """Weights for the cells of the strongest sighting in each `[frame, map, row, column]`."""
    rows, columns = np.indices(heat.shape[-2:])
    best = heat.reshape(*heat.shape[:2], -1).argmax(axis=-1)[..., None, None]
    distance = (rows - best // heat.shape[-1]) ** 2 + (columns - best % heat.shape[-1]) ** 2
    peak = jax.lax.stop_gradient(heat.max(axis=(-2, -1), keepdims=True)) + TINY
    return (nn.relu(heat / peak - FLOOR) + 1e-6) * jnp.exp(-distance / (2 * WINDOW**2))


def _beside(heat: jax.Array) -> jax.Array:
    """Logits that keep a spatial softmax within a cell of where `heat` is high."""
    heat = jax.lax.stop_gradient(heat / (heat.max(axis=(-2, -1), keepdims=True) + TINY))
    widened = jax.lax.reduce_window(heat, -jnp.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 1, 1), "SAME")
    return NEARNESS * jnp.log(widened + 1e-6)


def _in_camera(
    shift: jax.Array, heat: jax.Array, of_object: jax.Array, of_scene: jax.Array, dimming: jax.Array
) -> jax.Array:
    peak = (heat.max(axis=(-2, -1)) * dimming)[..., None]
    seen = nn.sigmoid(STEEPNESS * (peak - FAINT))
    parts = [4 * seen * centroid(_round_the_peak(heat), shift), 2 * seen - 1, 4 * peak - 2]
    on_object = centroid(nn.softmax(of_object + _beside(heat[:, :1]), (-2, -1)), shift)
    parts += [2 * jax.lax.stop_gradient(seen[:, :1]) * on_object]
    parts += [2 * centroid(nn.softmax(of_scene, (-2, -1)), shift)] if of_scene.size else []
    return jnp.concatenate([part.reshape(len(heat), -1) for part in parts], axis=-1)


def places(
    focus: jax.Array, of_object: jax.Array, of_scene: jax.Array, layout: Layout, dimming: jax.Array, shift: jax.Array
) -> jax.Array:
    """What the policy is told of each camera, as `[frame, feature]`.

    That is whether each slot of the instruction points at something and where, and the centroids of learned maps.
    Those `of_object` are kept beside what the first slot points at, and those `of_scene` may lie anywhere.
    All three are `[frame, map, cell]`. `dimming`, `[camera, frame, slot]`, scales the slots' peaks.
    """
    views = (layout.by_camera(maps.astype(jnp.float32)) for maps in (heat_of(focus), of_object, of_scene))
    return jnp.concatenate([_in_camera(shift, *each) for each in zip(*views, dimming, strict=True)], axis=-1)
