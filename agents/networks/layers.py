"""What networks are built from: Flax's layers, where another way to compute one is faster, and reshaping."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.linen.dtypes import promote_dtype

from ...data.errors import InputError


def product_of_rows(x: jax.Array, kernel: jax.Array, dimensions: Any = None, precision: Any = None) -> jax.Array:
    """Given several leading axes, XLA transposes both operands of the kernel's gradient, which a CPU does slowly."""
    rows = x.reshape(-1, x.shape[-1])
    return jnp.matmul(rows, kernel, precision=precision).reshape(*x.shape[:-1], kernel.shape[-1])


Dense = partial(nn.Dense, dot_general=product_of_rows)


def check_shape(name: str, array: object, axes: str, *leading: int) -> None:
    """Of what a user's network returns."""
    shape = getattr(array, "shape", ())
    if len(shape) != len(axes.split()) or shape[: len(leading)] != leading:
        found = shape or type(array).__name__
        raise InputError(f"{name} must return [{axes}], beginning with {leading}, and returned {found}.")


def pad_to_cells(image: jax.Array, side: int) -> jax.Array:
    return jnp.pad(image, ((0, 0), (0, -image.shape[1] % side), (0, -image.shape[2] % side), (0, 0)))


def fold(x: jax.Array, side: int) -> jax.Array:
    """Moves each `side`×`side` block of positions into the channels."""
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // side, side, width // side, side * channels)
    return x.swapaxes(2, 3).reshape(batch, height // side, width // side, -1)


def windows(x: jax.Array, strided: bool = False) -> jax.Array:
    """As channels: each position's 3×3 window, or if `strided` the 4×4 one round each 2×2 block of positions."""
    x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    x, side = (fold(x, 2), 2) if strided else (x, 3)
    height, width = x.shape[1] - side + 1, x.shape[2] - side + 1
    shifted = [x[:, i : i + height, j : j + width] for i in range(side) for j in range(side)]
    return jnp.stack(shifted, axis=-2).reshape(len(x), height, width, -1)  # XLA fuses this, unlike a concatenation


@jax.custom_jvp
def _convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`windows(x) @ kernel`. On a CPU a convolution is the faster way, unless gradients are wanted."""
    kernel, layout = kernel.reshape(3, 3, x.shape[-1], -1), ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)


@_convolve.defjvp
def _convolve_by_windows(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    return jax.jvp(lambda x, kernel: product_of_rows(windows(x), kernel), primals, tangents)


class Conv(nn.Module):
    """A 3×3 convolution: a `Dense` on `windows`, with the same weights."""

    features: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (9 * x.shape[-1], self.features))
        x, kernel, bias = promote_dtype(x, kernel, self.param("bias", nn.initializers.zeros, (self.features,)))
        return _convolve(x, kernel) + bias
