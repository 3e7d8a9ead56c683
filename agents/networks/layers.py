"""Flax's layers, where another way to compute one is faster."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


def _product_of_rows(x: jax.Array, kernel: jax.Array, dimensions: Any, precision: Any) -> jax.Array:
    """Given several leading axes, XLA transposes both operands of the kernel's gradient, which a CPU does slowly."""
    rows = x.reshape(-1, x.shape[-1])
    return jnp.matmul(rows, kernel, precision=precision).reshape(*x.shape[:-1], kernel.shape[-1])


Dense = partial(nn.Dense, dot_general=_product_of_rows)
