"""Images to a grid of features, with one feature vector for each square cell of pixels."""

from functools import reduce

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier

from ...data.errors import InputError
from ..config import PRETRAINED, VisionConfig
from .dinov2 import cell_features
from .layers import Conv, Dense, fold, pad_to_cells

MID_GREY, PIXEL_SCALE = 128, 64  # which bring 8-bit values to about unit size


def patch_features(image: jax.Array, side: int) -> jax.Array:
    """For each patch: every pixel's chroma, brightness and edges in both directions, and the patch's mean hue.

    All but the hue are alike in every colour, so a shape that is learned in one colour is known in the others.
    """
    # The barriers keep each step to whole rows of one plane, which a CPU can vectorise.
    channels = list(optimization_barrier(jnp.moveaxis(image, -1, 0)).astype(jnp.int16))
    highest, lowest = reduce(jnp.maximum, channels), reduce(jnp.minimum, channels)

    def edges(axis: int) -> jax.Array:
        """They saturate, so that an outline is much the same before any background."""
        return jnp.minimum(sum(jnp.abs(channel - jnp.roll(channel, 1, axis)) for channel in channels), MID_GREY)

    planes = [highest - lowest, highest - MID_GREY, edges(1), edges(2), *(channel - lowest for channel in channels)]
    grid = len(image), image.shape[1] // side, image.shape[2] // side
    patches = optimization_barrier(jnp.stack(planes)).reshape(len(planes), -1, side, grid[2], side)
    pixels = optimization_barrier(patches[:-3].transpose(1, 3, 0, 2, 4).reshape(*grid, -1))
    hue = patches[-3:].sum((2, 4), jnp.int32).transpose(1, 2, 0).reshape(*grid, 3) * (2 / side**2)
    return jnp.concatenate([pixels, hue], axis=-1) / PIXEL_SCALE


class _ContextBlock(nn.Module):
    """Adds what a cell's neighbours show. It starts by adding nothing, so a word first settles on its own object."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        narrow = nn.relu(Dense(width // 3)(nn.relu(x)))  # since its window has nine times its features
        return x + Dense(width, kernel_init=nn.initializers.zeros)(nn.relu(Conv(width)(narrow)))


class ResidualBlock(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        inner = nn.Conv(x.shape[-1], (3, 3))(nn.relu(nn.LayerNorm()(x)))
        return x + nn.Conv(x.shape[-1], (3, 3))(nn.relu(inner))


def through_blocks(config: VisionConfig, block: type[nn.Module], x: jax.Array, name: str) -> jax.Array:
    block = nn.remat(block) if config.rematerialize else block
    for index in range(config.vision_blocks):
        x = block(name=f"{name}_{index}")(x)
    return x


class PatchVision(nn.Module):
    """Fixed features of four patches make a cell, and residual blocks add its context."""

    config: VisionConfig

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        config, width = self.config, self.config.vision_width
        x = patch_features(pad_to_cells(image, config.cell_size), config.cell_size // 2).astype(config.dtype)
        x = Dense(width)(fold(nn.relu(Dense(width // 2)(x)), 2))
        x = through_blocks(config, _ContextBlock, x, "block")
        return nn.RMSNorm()(x.reshape(len(x), -1, width))


class EncodedVision(nn.Module):
    """Learns on top of a frozen encoder. Training gives it stored features, and acting the encoder's weights."""

    config: VisionConfig

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        config = self.config
        if x.dtype == jnp.uint8:
            if not self.has_variable("params", PRETRAINED):
                raise InputError(f"This cannot be done through the encoder {config.vision}. Use patch or resnet.")
            x = cell_features(self.get_variable("params", PRETRAINED), x, config.cell_size)
        x = Dense(config.vision_width)(nn.RMSNorm(use_scale=False)(x.astype(config.dtype)))
        x = through_blocks(config, _ContextBlock, x, "block")
        return nn.RMSNorm()(x.reshape(len(x), -1, config.vision_width))


class ResNet(nn.Module):
    """The paper's kind of network, on raw pixels. It halves the image until a position is a cell."""

    config: VisionConfig

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        config, scales = self.config, self.config.cell_size.bit_length() - 1
        x = (pad_to_cells(image, config.cell_size).astype(config.dtype) - MID_GREY) / PIXEL_SCALE
        for scale in range(scales):
            x = nn.Conv(max(1, config.vision_width >> (scales - 1 - scale)), (3, 3), strides=2)(x)
            x = through_blocks(config, ResidualBlock, x, f"scale_{scale}")
        return nn.RMSNorm()(x.reshape(len(x), -1, config.vision_width))
