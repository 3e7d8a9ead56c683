"""Builds the vision network and the fusion that a config names, and holds a user's own to their shapes."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...data.errors import InputError
from ...data.own_code import resolve
from ..config import BUILT_IN_PARTS, NetworkConfig
from .binding import BindingFusion
from .cross_attention import CrossAttentionFusion
from .fusion import Fused, PointingFusion, TransformerFusion
from .language import Grounding
from .parsing import ParsingFusion
from .vision import Vision

FUSIONS = {
    "pointing": PointingFusion,
    "binding": BindingFusion,
    "parsing": ParsingFusion,
    "transformer": TransformerFusion,
    "cross-attention": CrossAttentionFusion,
}


def own_class(config: NetworkConfig, part: str) -> Any:
    name = getattr(config, part)
    found = resolve(name, part, BUILT_IN_PARTS[part])
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{part} is {name}, which is no subclass of flax.linen.Module.")
    if next(iter(found.__dataclass_fields__)) == "parent":
        raise InputError(f"{name} is built as {found.__name__}(config), so give it a first field for the config.")
    return found


def _check_shape(name: str, array: object, axes: str, *leading: int) -> None:
    shape = getattr(array, "shape", ())
    if len(shape) != len(axes.split()) or shape[: len(leading)] != leading:
        found = shape or type(array).__name__
        raise InputError(f"{name} must return [{axes}], beginning with {leading}, and returned {found}.")


class _OwnVision(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        grid = own_class(self.config, "vision")(self.config, name="own")(image)
        _check_shape(self.config.vision, grid, "frame, cell, feature", len(image))
        return grid.astype(self.config.dtype)


class _OwnFusion(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> Fused:
        config, cells = self.config, grid.shape[1]
        result = own_class(config, "fusion")(config, name="own")(grid, grounding, tokens)
        shape = (*tokens.shape[:2], config.fusion_heads, cells)
        encoding, focus = result[:2] if isinstance(result, tuple) else (result, jnp.full(shape, 1 / cells))
        _check_shape(config.fusion, encoding, "frame, text, feature", *shape[:2])
        _check_shape(config.fusion, focus, "frame, text, slot, cell", *shape)
        return Fused(encoding.astype(config.dtype), focus.astype(config.dtype))


def vision_of(config: NetworkConfig) -> nn.Module:
    return (_OwnVision if "vision" in config.own_parts else Vision)(config)


def fusion_of(config: NetworkConfig) -> nn.Module:
    return FUSIONS.get(config.fusion, _OwnFusion)(config)
