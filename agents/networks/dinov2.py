"""The forward pass of DINOv2 (Oquab et al., 2023), on weights that are named as Hugging Face stores them."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .layers import pad_to_cells

HEAD_WIDTH, EPSILON = 64, 1e-6
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, of pixels from 0 to 1
PROJECTION = "embeddings.patch_embeddings.projection"

Weights = Mapping[str, Any]


def _bicubic(old: int, new: int) -> np.ndarray:
    """`[new, old]`, as PyTorch interpolates: with a = −0.75 and repeated borders. JAX's kernel has a = −0.5."""
    centers = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centers) + np.arange(-1, 3)
    x = np.abs(taps - centers)
    kernel = np.where(x <= 1, (1.25 * x - 2.25) * x**2 + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    return np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1).astype(int)]).astype(np.float32)


def _dense(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    kernel = weights[f"{name}.weight"]
    return x @ kernel.reshape(len(kernel), -1).T + weights[f"{name}.bias"]


def _norm(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return jax.nn.standardize(x, epsilon=EPSILON) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def _block(weights: Weights, at: str, x: jax.Array) -> jax.Array:
    normed, heads = _norm(weights, f"{at}.norm1", x), (*x.shape[:2], -1, HEAD_WIDTH)
    query, key, value = (
        _dense(weights, f"{at}.attention.attention.{part}", normed).reshape(heads) for part in ("query", "key", "value")
    )
    attended = jax.nn.dot_product_attention(query, key, value).reshape(x.shape)
    x += weights[f"{at}.layer_scale1.lambda1"] * _dense(weights, f"{at}.attention.output.dense", attended)
    hidden = jax.nn.gelu(_dense(weights, f"{at}.mlp.fc1", _norm(weights, f"{at}.norm2", x)), approximate=False)
    return x + weights[f"{at}.layer_scale2.lambda1"] * _dense(weights, f"{at}.mlp.fc2", hidden)


def patch_tokens(weights: Weights, pixels: jax.Array) -> jax.Array:
    """From standardised `[frame, height, width, 3]` to the last layer's `[frame, row, column, feature]`."""
    side, frames = weights[f"{PROJECTION}.weight"].shape[-1], len(pixels)
    rows, columns = pixels.shape[1] // side, pixels.shape[2] // side
    patches = pixels.reshape(frames, rows, side, columns, side, 3).transpose(0, 1, 3, 5, 2, 4)
    positions = weights["embeddings.position_embeddings"][0]
    trained = round((len(positions) - 1) ** 0.5)
    grid = positions[1:].reshape(trained, trained, -1)
    grid = jnp.einsum("ri,cj,ijf->rcf", _bicubic(trained, rows), _bicubic(trained, columns), grid)
    x = _dense(weights, PROJECTION, patches.reshape(frames, rows * columns, -1)) + grid.reshape(rows * columns, -1)
    x = jnp.concatenate([jnp.tile(weights["embeddings.cls_token"] + positions[0], (frames, 1, 1)), x], axis=1)
    for layer in range(sum(name.endswith(".norm1.weight") for name in weights)):
        x = _block(weights, f"encoder.layer.{layer}", x)
    return _norm(weights, "layernorm", x)[:, 1:].reshape(frames, rows, columns, -1)


def cell_features(weights: Weights, image: jax.Array, cell_size: int) -> jax.Array:
    """Of uint8 frames, scaled so that a cell is one patch. They are rounded as the stored ones are."""
    image, side = pad_to_cells(image, cell_size), weights[f"{PROJECTION}.weight"].shape[-1]
    shape = (len(image), *(length // cell_size * side for length in image.shape[1:3]), 3)
    pixels = (jax.image.resize(image / 255, shape, "bilinear") - jnp.array(MEAN)) / jnp.array(DEVIATION)
    return patch_tokens(weights, pixels).astype(jnp.float16)
