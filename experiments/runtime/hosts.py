"""Starting JAX, and keeping several hosts in step. With one host, each of these does the obvious thing."""

from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils

from ...data.errors import InputError, require
from ..config.schema import Runtime
from . import compilation_cache


def start(runtime: Runtime = Runtime()) -> None:
    """Turns on the persistent compilation cache, and joins the other hosts if there are any."""
    if runtime.tensorboard:
        require("tensorboardX", extra="tensorboard")
    compilation_cache.turn_on()
    if (runtime.distributed or runtime.coordinator) and not jax.distributed.is_initialized():
        try:
            jax.distributed.initialize(runtime.coordinator, runtime.hosts, runtime.host_index)
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"Could not join the other hosts: {error} Give runtime.coordinator, hosts and host-index."
            ) from None


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(values: np.ndarray) -> np.ndarray:
    """Every host's `values`, along a new first axis. It waits for them all."""
    return values[None] if jax.process_count() == 1 else multihost_utils.process_allgather(values)


def on_any(flag: bool) -> bool:
    return bool(gather(np.array(flag)).any())


def on_leader(work: Callable[[], object]) -> None:
    """Does `work` on one host, after all have arrived and before any goes on."""
    on_any(False)
    try:
        if is_leader():
            work()
    except BaseException:
        on_any(True)
        raise
    if on_any(False):
        raise InputError("The first host stopped. Its message says why.")


def my_turns(count: int) -> range:
    """This host's part of `range(count)`."""
    return range(jax.process_index(), count, jax.process_count())


def my_share(batch: int) -> slice:
    """This host's rows of a global batch."""
    size = batch // jax.process_count()
    return slice(size * jax.process_index(), size * (jax.process_index() + 1))
