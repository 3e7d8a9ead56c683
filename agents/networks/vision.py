"""Images to a grid of features, one cell for each 8×8 pixels."""

from functools import reduce

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..config import NetworkConfig

CELL = 8


def fold(x: jax.Array, side: int) -> jax.Array:
    """Moves each `side`×`side` block of positions into the channels."""
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // side, side, width // side, side * channels)
    return x.swapaxes(2, 3).reshape(batch, height // side, width // side, -1)


def windows(x: jax.Array) -> jax.Array:
    """Each position's 3×3 window as channels. With a `Dense` this is a convolution, and twice as fast on a CPU."""
    _, height, width, _ = x.shape
    x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    return jnp.concatenate([x[:, i : i + height, j : j + width] for i in range(3) for j in range(3)], -1)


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
    channels = [fold(image[..., index, None], 4).astype(jnp.int32) for index in range(3)]
    highest, lowest = reduce(jnp.maximum, channels), reduce(jnp.minimum, channels)
    hue = [(channel - lowest).sum(axis=-1, keepdims=True) // 8 for channel in channels]
    return (jnp.concatenate([2 * (highest - lowest) - 72, highest - 150, *hue], axis=-1) / 48).astype(dtype)


class _PatchBlock(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        narrow = nn.relu(nn.Dense(width // 3)(x))
        return x + nn.Dense(width)(nn.relu(nn.Dense(width)(windows(narrow))))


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
            x = nn.relu(nn.Dense(width // 4)(_patches(image, config.dtype)))
            x = nn.Dense(width * 2 // 3)(windows(x))
            x = nn.Dense(width)(nn.relu(_max_pool(x)))
            x = blocks(_PatchBlock, x, "block")
        else:
            x = (image.astype(config.dtype) - 128) / 48
            for scale, channels in enumerate((width // 4, width // 2, width)):
                x = blocks(_ResidualBlock, nn.Conv(channels, (3, 3), strides=2)(x), f"scale_{scale}")
        return nn.RMSNorm()(x.reshape(len(x), -1, width))
