"""Finds the portable objects in a frame, and gives each a vector by which its kind is known again.

A box here is its middle and its size, `[..., (x, y, width, height)]`, in pixels.
"""

from typing import Any, Final, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ...agents.config import VisionConfig
from ...agents.networks.layers import Dense, windows
from ...agents.networks.parts import Vision
from ...agents.networks.vision import MID_GREY
from ...losses.prototypes import unit
from .config import RecognizerConfig

CELL: Final = 8
# This network is for the house, whose walls and floors are pale and whose objects are vivid or white.
LEAST_VIVID, PALEST_WALL, MID_BRIGHTNESS, PIXEL_SCALE = 45, 200, 150, 48
FIRST_ODDS, FIRST_SIZE = -3.0, 12.0  # that a cell holds an object, as a logit, and of its box
MARGIN, LEAST_MARGIN = 1.15, 2.0  # round a box that is cut out: a factor, and pixels
SAME_OBJECT = 0.4  # two boxes are of one object if their middles are nearer than this share of a side
SCALE = 16.0  # from a cosine to a logit


class Found(NamedTuple):
    logit: jax.Array  # [frame, object]: that it is a portable object
    box: jax.Array


def from_corners(corners: jax.Array) -> jax.Array:
    """From left, top, right and bottom."""
    return jnp.concatenate([(corners[..., :2] + corners[..., 2:]) / 2, corners[..., 2:] - corners[..., :2]], axis=-1)


def cell_middles(height: int, width: int) -> np.ndarray:
    """`[cell, (x, y)]`."""
    return np.stack(np.meshgrid(np.arange(0, width, CELL), np.arange(0, height, CELL)), -1).reshape(-1, 2) + CELL / 2


def cut_out(image: jax.Array, box: jax.Array, side: int) -> jax.Array:
    """The square round each box, `[frame, object, 4]`, as `[channel, frame, object, y, x]`, whatever its size."""
    extent = MARGIN * box[..., 2:].max(axis=-1, keepdims=True) + LEAST_MARGIN
    offsets = extent * ((np.arange(side) + 0.5) / side - 0.5)

    def weights(axis: int, length: int) -> jax.Array:
        """Of linear interpolation. Beyond the frame, the crop is grey."""
        return nn.relu(1 - jnp.abs((box[..., axis, None] + offsets)[..., None] - (np.arange(length) + 0.5)))

    rows = jnp.einsum("foyh,fhwc->foywc", weights(1, image.shape[1]), image.astype(jnp.float32) - MID_GREY)
    return jnp.einsum("foxw,foywc->cfoyx", weights(0, image.shape[2]), rows) + MID_GREY


def _paints(crops: jax.Array) -> jax.Array:
    """From `[channel, crop, y, x]` to features of each pixel that are the same whatever the object's colour.

    One says how like that colour the pixel is, which sets the object apart from the furniture behind it.
    """
    highest, lowest, side = crops.max(axis=0), crops.min(axis=0), crops.shape[-1]
    vivid = jnp.clip((highest - lowest + nn.relu(lowest - PALEST_WALL) - LEAST_VIVID) / PIXEL_SCALE, 0, 1)
    tint = crops / (highest + 1)
    bell = np.exp(-((np.linspace(-3, 3, side)) ** 2))
    weight = vivid * np.outer(bell, bell) + 1e-6
    main = (tint * weight).sum(axis=(2, 3), keepdims=True) / weight.sum(axis=(1, 2), keepdims=True)
    like_main = vivid * nn.relu(1 - jnp.abs(tint - main).sum(axis=0))
    warmth = (1 - like_main) * jnp.clip((crops[0] - crops[2]) / PIXEL_SCALE, -1, 2)  # tells wood and tan from steel
    planes = [2 * vivid - 1, 3 * like_main - 1, warmth, (highest - MID_BRIGHTNESS) / PIXEL_SCALE]
    return jax.lax.optimization_barrier(jnp.stack(planes, axis=-1))  # or XLA redoes them for each use of a pixel


class _Looks(nn.Module):
    config: RecognizerConfig

    @nn.compact
    def __call__(self, crops: jax.Array) -> jax.Array:
        width, x = self.config.width, _paints(crops)
        for channels in (width // 4, width // 2, width):
            x = nn.relu(Dense(channels)(windows(x, strided=True)))
        x = nn.LayerNorm()(Dense(3 * width // 2)(x.reshape(len(x), -1)))
        for _ in range(self.config.blocks):
            x += Dense(3 * width // 2)(nn.relu(Dense(3 * width // 2)(nn.relu(x))))
        return unit(Dense(self.config.looks_width)(x))


class Recognizer(nn.Module):
    config: RecognizerConfig
    vision: Any = Vision  # the finder's class

    def setup(self) -> None:
        config = self.config
        self.finder = self.vision(VisionConfig(config.finder_vision, config.finder_width, cell_size=CELL))
        self.boxes = Dense(5, kernel_init=nn.initializers.zeros)
        self.embed = _Looks(config)
        self.doubt = self.param("doubt", nn.initializers.zeros, (2, 2))

    def at_each_cell(self, image: jax.Array) -> Found:
        logit, shift, size = jnp.split(self.boxes(self.finder(image)), [1, 3], axis=-1)
        box = [cell_middles(*image.shape[1:3]) + CELL * shift, FIRST_SIZE * jnp.exp(size)]
        return Found(logit[..., 0] + FIRST_ODDS, jnp.concatenate(box, axis=-1))

    def find(self, image: jax.Array, count: int) -> Found:
        """The surest objects of each frame, each once."""
        logit, box = self.at_each_cell(image)
        apart = jnp.abs(box[:, :, None, :2] - box[:, None, :, :2]) / jnp.maximum(box[:, None, :, 2:], CELL)
        is_beaten = ((apart.max(axis=-1) < SAME_OBJECT) & (logit[:, None] > logit[:, :, None])).any(axis=-1)
        logit, cell = jax.lax.top_k(jnp.where(is_beaten, -jnp.inf, logit), min(count, logit.shape[1]))
        return Found(logit, jnp.take_along_axis(box, cell[..., None], axis=1))

    def looks(self, image: jax.Array, box: jax.Array, mirrored: jax.Array | bool = False) -> jax.Array:
        """`[frame, object, feature]`, of unit length."""
        crops = cut_out(image, box, self.config.crop)
        crops = jnp.where(jnp.asarray(mirrored)[..., None, None], crops[..., ::-1], crops)
        return self.embed(crops.reshape(3, -1, *crops.shape[3:])).reshape(*box.shape[:2], -1)

    def calibration(self, shots: jax.Array | int) -> tuple[jax.Array, jax.Array]:
        """For a prototype of so many examples: the factor from a cosine to a logit, and the cosine of a stranger."""
        scale, nameless = (usual + if_few / shots for usual, if_few in self.doubt / SCALE)
        return SCALE * jnp.exp(scale), 0.7 + nameless

    def __call__(self, image: jax.Array) -> None:
        """Touches every parameter, for `init`."""
        self.looks(image[None], self.find(image[None], 1).box)
