"""A vision network's first weights from a file, and keeping them as they are."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from ...agents.update import Objective, Params
from ...data.errors import InputError
from ...data.shards import file_digest
from ..config.schema import AgentConfig, CaptionerConfig, VisionStart
from .encoders import revision_of
from .models import WEIGHTS

PREFIX = "vision/network/"  # in a model's own file


def _file(start: VisionStart) -> Path:
    path = Path(str(start.weights))
    if not (file := path / WEIGHTS if path.is_dir() else path).is_file():
        raise InputError(f"{file} does not exist. Give a safetensors file, or a trained model's folder.")
    return file


def inputs_of(config: AgentConfig | CaptionerConfig) -> dict[str, str]:
    """Fingerprints of the weights that it starts from."""
    found = {"first weights": config.vision.weights and file_digest(_file(config.vision))}
    return {name: value for name, value in (found | {"encoder": revision_of(config.network)}).items() if value}


def with_first_weights(params: Params, start: VisionStart) -> Params:
    """The file must have every array of the vision network, in its shape."""
    if not start.weights:
        return params
    try:
        stored = safetensors.numpy.load_file(file := _file(start))
    except safetensors.SafetensorError as error:
        raise InputError(f"{start.weights} is no safetensors file: {error}.") from None
    flat = flatten_dict(params, sep="/")
    for name, array in flat.items():
        if name.startswith(PREFIX):
            given = stored.get(name, stored.get(short := name.removeprefix(PREFIX)))
            if given is None or given.shape != array.shape:
                found = "lacks it" if given is None else f"has {given.shape}"
                raise InputError(f"The vision network needs {short} of shape {array.shape}, and {file} {found}.")
            flat[name] = np.asarray(given, array.dtype)
    return unflatten_dict(flat, sep="/")


def perhaps_frozen(objective: Objective, start: VisionStart) -> Objective:
    def losses(params: Params, *others: Any) -> Any:
        return objective.losses(params | {"vision": jax.lax.stop_gradient(params["vision"])}, *others)

    return objective._replace(losses=losses) if start.frozen else objective
