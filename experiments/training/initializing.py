"""A network's first weights, and the checks that it must pass before it trains."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from ...agents.config import NetworkConfig, VisionConfig
from ...agents.networks.agent import Agent
from ...agents.networks.attention import has_fused_kernel
from ...agents.networks.parts import class_of
from ...agents.update import Params
from ...data.errors import InputError
from ...data.vocabulary import SPECIAL_WORDS
from .encoders import blank_input, revision_of
from .models import TrainedAgent, TrainedCaptioner


def _params_of(variables: Mapping[str, Any]) -> Params:
    if state := set(variables) - {"params"}:
        raise InputError(
            f"A network may keep only parameters, and yours has {min(state)}. Try LayerNorm for BatchNorm."
        )
    return variables["params"]


def initial_params(model: TrainedAgent | TrainedCaptioner, key: jax.Array) -> Params:
    image = jnp.asarray(blank_input(model.network, model.revision, model.width, model.height))
    return _params_of(model.module.init(key, image, jnp.zeros(2, jnp.int32)))


def check_network(network: VisionConfig, size: Sequence[int] | None) -> None:
    """Also builds any parts of a user, and traces them on frames of this width and height if those are known yet."""
    if isinstance(network, NetworkConfig) and network.attention == "cudnn" and not has_fused_kernel():
        raise InputError("attention is cudnn, which needs an NVIDIA card from Ampere on. Leave it out.")
    revision = revision_of(network)
    for part in network.own_parts:
        class_of(network, part)
    if network.own_parts and size:
        image, text = blank_input(network, revision, *size), jnp.zeros(2, jnp.int32)
        agent = Agent(NetworkConfig(**vars(network)), len(SPECIAL_WORDS), (1,))
        variables = jax.eval_shape(agent.init, jax.random.key(0), image, text)
        _params_of(variables)
