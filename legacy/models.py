"""The agents and captioners of formats 1 and 2. They act and caption as they did, and do not train."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..agents.config import RETIRED, NetworkConfig
from ..agents.networks.agent import Agent
from ..agents.networks.captioner import Captioner
from ..agents.networks.fusion import Fused
from ..agents.networks.language import Grounding
from ..data.own_code import resolve
from .fusions import BindingFusion, CrossAttentionFusion, PointingFusion, RetiredParsingFusion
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


class RetiredAgent(Agent):
    @nn.nowrap
    def _parts(self) -> tuple[nn.Module, Any, tuple[int, ...]]:
        """Without grounded speech, the words that no caption had were fitted to cells too."""
        config = self.config
        fusion = FUSIONS.get(config.fusion.removeprefix(RETIRED), _OwnFusion)(config)
        return RetiredVision(config), fusion, self.uncaptioned if config.grounded_speech else ()

    def _fuse(self, grid: jax.Array, grounding: Grounding, tokens: jax.Array) -> tuple[Fused, jax.Array]:
        """Binding fusion hid from the policy what it pointed at."""
        captioned = ~jnp.isin(jnp.arange(self.vocabulary_size), jnp.array(self.uncaptioned, int))
        encoding, focus = self.fusion(grid, grounding._replace(captioned=captioned), tokens)
        hidden = focus[:, 0].max(axis=1) * isinstance(self.fusion, BindingFusion)
        return Fused(encoding, focus), self.glance(grid) * (1 - hidden[..., None])


class RetiredCaptioner(Captioner):
    @nn.nowrap
    def _vision(self) -> nn.Module:
        return RetiredVision(self.config)
