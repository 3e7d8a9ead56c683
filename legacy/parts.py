"""Builds the retired fusion that a card names, and the captioner of formats 1 and 2."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..agents.config import RETIRED, NetworkConfig
from ..agents.networks.captioner import Captioner
from ..agents.networks.language import Grounding
from ..agents.networks.parts import fusion_of
from ..data.own_code import resolve
from .fusions import BindingFusion, CrossAttentionFusion, HeatMapFusion, PointingFusion, RetiredParsingFusion
from .transformer import RetiredTransformer
from .vision import RetiredVision


class _OwnFusion(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> tuple[jax.Array, jax.Array]:
        config, cells = self.config, grid.shape[1]
        result = resolve(config.fusion.removeprefix(RETIRED), "fusion")(config, name="own")(grid, grounding, tokens)
        everywhere = jnp.full((*tokens.shape[:2], config.fusion_heads, cells), 1 / cells)
        encoding, focus = result[:2] if isinstance(result, tuple) else (result, everywhere)
        return encoding.astype(config.dtype), focus.astype(config.dtype)


FUSIONS: dict[str, Callable[[NetworkConfig], Any]] = {
    "pointing": PointingFusion,
    "binding": BindingFusion,
    "parsing": RetiredParsingFusion,
    "transformer": RetiredTransformer,
    "cross-attention": CrossAttentionFusion,
}


def retired_fusion(config: NetworkConfig) -> Any:
    """Format 3's vision networks are still today's, and so are its transformer and its way to build a user's fusion."""
    name = config.fusion.removeprefix(RETIRED)
    if config.vision.startswith(RETIRED):
        return FUSIONS.get(name, _OwnFusion)(config)
    return HeatMapFusion(config) if name == "parsing" else fusion_of(replace(config, fusion=name))


class RetiredCaptioner(Captioner):
    @nn.nowrap
    def _vision(self) -> nn.Module:
        return RetiredVision(self.config)
