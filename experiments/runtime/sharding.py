"""How training is laid over the devices: one axis, along which batches and, if asked, parameters are split."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...data.errors import InputError
from ..config.settings import flatten, to_json

AXIS = "data"


def all_devices() -> Mesh:
    """Ordered by host, so that a host's rows of a batch are consecutive."""
    return Mesh(np.array(sorted(jax.devices(), key=lambda device: (device.process_index, device.id))), AXIS)


def check_batches(config: Any, devices: int) -> None:
    """Refuses any batch size in `config` that the devices cannot share evenly."""
    for name, size in flatten(to_json(config)):
        if name.endswith(("batch", "lanes")) and size % devices:
            raise InputError(f"{name} is {size}, which {devices} devices do not divide: use a multiple of {devices}.")


def split_axis(shape: tuple[int, ...], devices: int) -> int | None:
    """The longest axis of a matrix that the devices divide."""
    axes = [axis for axis, size in enumerate(shape) if size % devices == 0]
    return max(axes, key=lambda axis: shape[axis]) if axes and len(shape) > 1 else None


def state_shardings(mesh: Mesh, state: Any, shard_parameters: bool) -> Any:
    def sharding(array: Any) -> NamedSharding:
        axis = split_axis(array.shape, mesh.size) if shard_parameters else None
        return NamedSharding(mesh, PartitionSpec() if axis is None else PartitionSpec(*[None] * axis, AXIS))

    return jax.tree.map(sharding, state)


def batch_sharding(mesh: Mesh) -> NamedSharding:
    """For `[update, example, ...]`: the batches of one dispatch."""
    return NamedSharding(mesh, PartitionSpec(None, AXIS))


def to_host(mesh: Mesh, tree: Any) -> Any:
    """Whole NumPy copies of arrays, however they are split."""
    return jax.device_get(jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, PartitionSpec()))(tree))
