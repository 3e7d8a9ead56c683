"""The vision networks of formats 1 and 2."""

from functools import reduce

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..agents.config import RETIRED, VisionConfig
from ..agents.networks.layers import Conv, Dense, fold, pad_to_cells, windows
from ..agents.networks.vision import ResidualBlock, through_blocks
from ..data.own_code import resolve

CELL, PATCH = 8, 4
PIXEL_SCALE, MID_GREY, MID_BRIGHTNESS, MID_CHROMA, CHROMA_GAIN = 48, 128, 150, 36, 2
LEAST_VIVID, PALEST_WALL, VIVID_GAIN, FULL_EDGE = 45, 200, 4, 100


def _max_pool(x: jax.Array) -> jax.Array:
    return nn.max_pool(x, (2, 2), (2, 2))


def _patches(image: jax.Array, with_contours: bool) -> jax.Array:
    channels = list(jnp.moveaxis(image, -1, 0).astype(jnp.int32))
    highest, lowest = reduce(jnp.maximum, channels), reduce(jnp.minimum, channels)
    planes = [CHROMA_GAIN * (highest - lowest - MID_CHROMA), highest - MID_BRIGHTNESS]
    if with_contours:
        vividness = highest - lowest + jnp.maximum(lowest - PALEST_WALL, 0)
        planes[0] = jnp.clip(VIVID_GAIN * (vividness - LEAST_VIVID), -PIXEL_SCALE, 2 * PIXEL_SCALE)
        planes += [jnp.minimum(sum(jnp.abs(c - jnp.roll(c, 1, axis)) for c in channels), FULL_EDGE) for axis in (1, 2)]
    pixels = [fold(plane[..., None], PATCH) for plane in planes]
    hue = [fold((channel - lowest)[..., None], PATCH).sum(axis=-1, keepdims=True) for channel in channels]
    return jnp.concatenate([*pixels, *(total // (PATCH**2 // CHROMA_GAIN) for total in hue)], axis=-1) / PIXEL_SCALE


class _PatchBlock(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        narrow = nn.relu(Dense(width // 3)(x))  # since its window has nine times its features
        return x + Dense(width)(nn.relu(Conv(width, name="Dense_2")(narrow)))


class _CellBlock(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return x + Dense(x.shape[-1])(nn.relu(Dense(x.shape[-1])(nn.relu(x))))


class RetiredVision(nn.Module):
    config: VisionConfig

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        config, width, name = self.config, self.config.vision_width, self.config.vision.removeprefix(RETIRED)
        if ":" in name:
            return resolve(name, "vision")(config, name="own")(image).astype(config.dtype)
        image = pad_to_cells(image, CELL)
        x = _patches(image, name == "contour").astype(config.dtype)
        if name == "patch":
            x = nn.relu(Dense(width // 4)(x))
            x = Conv(width * 2 // 3, name="Dense_1")(x)
            x = through_blocks(config, _PatchBlock, Dense(width, name="Dense_2")(nn.relu(_max_pool(x))), "block")
        elif name == "contour":
            x = nn.relu(Dense(width // 4)(x))
            x = nn.relu(Dense(width, name="Dense_2")(windows(x, strided=True)))
            x = through_blocks(config, _PatchBlock, Dense(width, name="Dense_1")(x), "block")
        elif name == "cell":
            x = fold(nn.relu(Dense(width // 2)(x)), CELL // PATCH)
            x = through_blocks(config, _CellBlock, Dense(width)(x), "block")
        else:
            x = (image.astype(config.dtype) - MID_GREY) / PIXEL_SCALE
            for scale, channels in enumerate((width // 4, width // 2, width)):
                x = through_blocks(config, ResidualBlock, nn.Conv(channels, (3, 3), strides=2)(x), f"scale_{scale}")
        return nn.RMSNorm()(x.reshape(len(x), -1, width))
