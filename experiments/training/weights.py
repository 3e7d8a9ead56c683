"""Parameters as safetensors files."""

import hashlib
from pathlib import Path

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from ...agents.update import Params
from ...data.errors import InputError
from ...data.files import FORMAT, atomic_write, check_format


def _by_name(params: Params) -> dict[str, np.ndarray]:
    return {name: np.asarray(array, order="C") for name, array in sorted(flatten_dict(params, sep="/").items())}


def params_sha256(params: Params) -> str:
    return hashlib.sha256(
        b"".join(name.encode() + array.tobytes() for name, array in _by_name(params).items())
    ).hexdigest()


def write_weights(path: Path, params: Params, **notes: str) -> None:
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(_by_name(params), {"format": str(FORMAT), **notes}))


def read_weights(path: Path) -> tuple[Params, dict[str, str]]:
    """The parameters, and the notes stored with them."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            notes = file.metadata()
            version = int(notes["format"])
        params = unflatten_dict(safetensors.numpy.load_file(path), sep="/")
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is missing, truncated or damaged.") from None
    check_format(version, path)
    return params, notes
