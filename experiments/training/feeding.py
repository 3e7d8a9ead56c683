"""Brings batches to the devices. Frames that fit there stay there, and any others are read ahead by many threads."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...data.batches import with_frames
from ...data.table import Table
from ..config.schema import Runtime
from ..runtime import hosts, sharding

DEVICE_SHARE = 1 / 3  # the rest is for the update
CPU_BYTES = 250_000_000  # a CPU gains little by keeping frames, and its memory is shared with other work
READ_AHEAD_BYTES = 2**28  # of frames for each device, in the batches of one dispatch
PIECES = 16  # at most, in which frames are copied over, so that the host never holds them all


def _room(runtime: Runtime) -> float:
    if runtime.device_frames_gb is not None:
        return runtime.device_frames_gb * 1e9
    device = jax.local_devices()[0]
    return CPU_BYTES if device.platform == "cpu" else DEVICE_SHARE * (device.memory_stats() or {}).get("bytes_limit", 0)


def resident_frames(mesh: Mesh, frames: Table | None, runtime: Runtime) -> jax.Array | None:
    """`[frame, byte]` on every device, if they fit. Their number is rounded up, so that seeds share a program."""
    if frames is None:
        return None
    piece = 2 ** (len(frames) // PIECES).bit_length()
    starts, on_all = range(0, len(frames), piece), NamedSharding(mesh, PartitionSpec())
    if hosts.on_any(len(starts) * piece * frames.row_bytes > _room(runtime)):
        return None
    shape = (len(starts) * piece, int(np.prod(frames.row_shape)))
    kept = jax.jit(lambda: jnp.zeros(shape, frames.dtype), out_shardings=on_all)()
    put = jax.jit(lambda kept, rows, at: jax.lax.dynamic_update_slice_in_dim(kept, rows, at, 0), donate_argnums=0)
    for start in starts:
        rows = frames.take(np.arange(start, start + piece)).reshape(piece, -1)
        kept = put(kept, jax.make_array_from_process_local_data(on_all, rows), start)
    return kept


def gathered(batch: Any, kept: jax.Array, frame_shape: tuple[int, ...]) -> Any:
    """A batch with its frames, taken from those on the device."""

    def take(index: jax.Array) -> jax.Array:
        # The barrier keeps XLA from gathering again for each use of a pixel.
        return jax.lax.optimization_barrier(kept.at[index].get(mode="promise_in_bounds")).reshape(
            *index.shape, *frame_shape
        )

    return with_frames(batch, take)


def dispatch_size(batch: Any, streamed: Table | None, runtime: Runtime) -> int:
    """As many updates as the runtime asks for, or fewer if their frames would take too much memory."""
    if streamed is None:
        return runtime.updates_per_dispatch
    sizes: list[int] = []
    with_frames(batch, lambda rows: sizes.append(rows.size * streamed.row_bytes))
    return int(
        np.clip(READ_AHEAD_BYTES * jax.local_device_count() // max(sum(sizes), 1), 1, runtime.updates_per_dispatch)
    )


def load_batches(mesh: Mesh, batch: Callable[[int], Any], steps: range, size: int, streamed: Table | None) -> Any:
    """The batches of `steps`, stacked and padded to `size`, on their devices. Frames are read from `streamed`."""
    batches = [batch(step) for step in steps]
    stacked = jax.tree.map(lambda *rows: np.stack(rows), *batches, *batches[-1:] * (size - len(batches)))
    if streamed is not None:
        stacked = with_frames(stacked, streamed.take)
    layout = sharding.batch_sharding(mesh)
    return jax.tree.map(lambda rows: jax.make_array_from_process_local_data(layout, rows), stacked)
