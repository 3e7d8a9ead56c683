"""Builds the vision network and the fusion that a config names. A user's own are built just as ours are."""

from typing import Any

import flax.linen as nn
import jax

from ...data.errors import InputError
from ...data.own_code import resolve
from ..config import BUILT_IN_PARTS, NetworkConfig, VisionConfig
from .fusion import Fusion, WithMatchingHead
from .layers import check_shape
from .parsing import ParsingFusion
from .transformer import TransformerFusion
from .vision import EncodedVision, PatchVision, ResNet

CLASSES = {"patch": PatchVision, "resnet": ResNet, "parsing": ParsingFusion, "transformer": TransformerFusion}


def class_of(config: VisionConfig, part: str) -> Any:
    name = getattr(config, part)
    if part == "vision" and config.encoder:
        return EncodedVision
    found = CLASSES[name] if name in BUILT_IN_PARTS[part] else resolve(name, part, BUILT_IN_PARTS[part])
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{part} is {name}, which is no subclass of flax.linen.Module.")
    if next(iter(found.__dataclass_fields__)) == "parent":
        raise InputError(f"{name} is built as {found.__name__}(config), so give it a first field for the config.")
    return found


class Vision(nn.Module):
    """uint8 `[frame, height, width, 3]`, or an encoder's features of those, to `[frame, cell, feature]`."""

    config: VisionConfig

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        grid = class_of(self.config, "vision")(self.config, name="network")(image)
        check_shape(self.config.vision, grid, "frame, cell, feature", len(image))
        return grid.astype(self.config.dtype)


def fusion_of(config: NetworkConfig) -> Fusion:
    found = class_of(config, "fusion")
    return found(config) if hasattr(found, "match_captions") else WithMatchingHead(config, found)
