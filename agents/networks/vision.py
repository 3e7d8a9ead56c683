"""Images to a grid of features, one cell for each 8×8 pixels."""

from functools import reduce

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier

from ..config import NetworkConfig
from .layers import Conv, Dense, fold

CELL = 8
PATCH = CELL // 2  # one pooling then gives a cell
# Inputs of about unit size. The house's walls are pale and its objects vivid, and these centres lie between the two.
PIXEL_SCALE = 48
MID_GREY, MID_BRIGHTNESS, MID_CHROMA = 128, 150, 36
CHROMA_GAIN = 2  # chroma is what sets an object apart from its background, and it varies less than brightness
# A wall's or a floor's chroma is below the first, and only a white object is paler than the second.
LEAST_VIVID, PALEST_WALL, VIVID_GAIN = 45, 200, 4
FULL_EDGE = 100  # the summed change of the three channels at which an edge saturates


def _max_pool(x: jax.Array) -> jax.Array:
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // 2, 2, width // 2, 2, channels)
    return reduce(jnp.maximum, (x[:, :, i, :, j] for i in range(2) for j in range(2)))


def pad_to_cells(image: jax.Array) -> jax.Array:
    return jnp.pad(image, ((0, 0), (0, -image.shape[1] % CELL), (0, -image.shape[2] % CELL), (0, 0)))


def _patches(image: jax.Array, dtype: str) -> jax.Array:
    """4×4 patches: each pixel's chroma and brightness, and the patch's mean hue.

    Chroma and brightness are alike for all hues, so a shape learned in one colour is known in the others.
    """
    channels = [fold(image[..., index, None], PATCH).astype(jnp.int32) for index in range(3)]
    highest, lowest = reduce(jnp.maximum, channels), reduce(jnp.minimum, channels)
    chroma = CHROMA_GAIN * (highest - lowest) - CHROMA_GAIN * MID_CHROMA
    hue = [(channel - lowest).sum(axis=-1, keepdims=True) // (PATCH**2 // CHROMA_GAIN) for channel in channels]
    return (jnp.concatenate([chroma, highest - MID_BRIGHTNESS, *hue], axis=-1) / PIXEL_SCALE).astype(dtype)


def _contours(image: jax.Array, dtype: str) -> jax.Array:
    """4×4 patches: how far each pixel stands out, its brightness, its edges each way, and the patch's mean hue.

    Standing out and edges saturate, so a shape looks much the same in every colour and before every background.
    """
    # The barriers keep each step to whole rows of one plane, which a CPU can vectorise.
    channels = list(optimization_barrier(jnp.moveaxis(image, -1, 0)).astype(jnp.int16))
    highest, lowest = reduce(jnp.maximum, channels), reduce(jnp.minimum, channels)

    def edges(axis: int) -> jax.Array:
        return jnp.minimum(sum(jnp.abs(c - jnp.roll(c, 1, axis)) for c in channels), FULL_EDGE)

    vividness = highest - lowest + jnp.maximum(lowest - PALEST_WALL, 0)
    standing_out = jnp.clip(VIVID_GAIN * (vividness - LEAST_VIVID), -PIXEL_SCALE, 2 * PIXEL_SCALE)
    planes = [standing_out, highest - MID_BRIGHTNESS, edges(1), edges(2), *(c - lowest for c in channels)]
    grid = len(image), image.shape[1] // PATCH, image.shape[2] // PATCH
    patches = optimization_barrier(jnp.stack(planes)).reshape(len(planes), -1, PATCH, grid[2], PATCH)
    pixels = optimization_barrier(patches[:-3].transpose(1, 3, 0, 2, 4).reshape(*grid, -1))
    hue = patches[-3:].sum((2, 4), jnp.int16).transpose(1, 2, 0).reshape(*grid, 3) // (PATCH**2 // CHROMA_GAIN)
    return jnp.concatenate([part / PIXEL_SCALE for part in (pixels, hue)], axis=-1).astype(dtype)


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


class _ResidualBlock(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        inner = nn.Conv(x.shape[-1], (3, 3))(nn.relu(nn.LayerNorm()(x)))
        return x + nn.Conv(x.shape[-1], (3, 3))(nn.relu(inner))


class Vision(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        """uint8 `[frame, height, width, 3]` to `[frame, cell, feature]`."""
        config, width = self.config, self.config.vision_width
        image = pad_to_cells(image)

        def blocks(block: type[nn.Module], x: jax.Array, name: str) -> jax.Array:
            block = nn.remat(block) if config.rematerialize else block
            for index in range(config.vision_blocks):
                x = block(name=f"{name}_{index}")(x)
            return x

        if config.vision == "patch":
            # The layers before the pooling run at four times the positions, so they are narrower.
            x = nn.relu(Dense(width // 4)(_patches(image, config.dtype)))
            x = Conv(width * 2 // 3, name="Dense_1")(x)
            x = Dense(width, name="Dense_2")(nn.relu(_max_pool(x)))
            x = blocks(_PatchBlock, x, "block")
        elif config.vision == "contour":
            x = nn.relu(Dense(width // 4)(_contours(image, config.dtype)))
            x = blocks(_PatchBlock, Dense(width)(nn.relu(Conv(width, strided=True, name="Dense_2")(x))), "block")
        elif config.vision == "cell":
            # Where a cell sees its neighbours, a word may settle on the one beside its object, and each on another.
            x = fold(nn.relu(Dense(width // 2)(_patches(image, config.dtype))), CELL // PATCH)
            x = blocks(_CellBlock, Dense(width)(x), "block")
        else:
            x = (image.astype(config.dtype) - MID_GREY) / PIXEL_SCALE
            for scale, channels in enumerate((width // 4, width // 2, width)):
                x = blocks(_ResidualBlock, nn.Conv(channels, (3, 3), strides=2)(x), f"scale_{scale}")
        return nn.RMSNorm()(x.reshape(len(x), -1, width))
