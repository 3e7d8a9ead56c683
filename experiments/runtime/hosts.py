"""Starting JAX, and keeping several hosts in step. With one host, each of these does the obvious thing."""

import json
import os
import signal
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from ...data.errors import InputError, require
from ...data.files import WRITE_WATCHERS
from ..config.schema import Runtime
from . import compilation_cache, slurm
from .shared_files import await_files, marks_of

_written: set[Path] = set()  # by this host, since the hosts last met


def _join(runtime: Runtime) -> None:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        jax.distributed.initialize(runtime.coordinator, runtime.hosts, runtime.host_index, slurm.own_gpus(os.environ))
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Could not join the other hosts: {error} Give runtime.coordinator, hosts and host-index."
        ) from None
    signal.signal(signal.SIGTERM, on_sigterm)  # JAX's own handler only takes a note, which nothing here reads
    WRITE_WATCHERS.append(_written.add)
    if jax.default_backend() == "cpu":
        # Only the first host fills the cache. A program that it reads back may order its collectives differently from
        # the one that another host compiles, and both then crash.
        jax.config.update("jax_enable_compilation_cache", False)


def start(runtime: Runtime = Runtime()) -> None:
    """Turns on the persistent compilation cache, and joins the other hosts if there are any."""
    if runtime.tensorboard:
        require("tensorboardX", extra="tensorboard")
    compilation_cache.turn_on()
    if (runtime.distributed or runtime.coordinator) and not jax.distributed.is_initialized():
        _join(runtime)


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(values: np.ndarray) -> np.ndarray:
    """Every host's `values`, along a new first axis. It waits for them all."""
    return values[None] if jax.process_count() == 1 else multihost_utils.process_allgather(values)


def on_any(flag: bool) -> bool:
    return bool(gather(np.array(flag)).any())


def meet() -> None:
    """Waits for every host, and until this one sees each file that the others have written."""
    message = np.frombuffer(json.dumps(marks_of(_written)).encode(), np.uint8)
    _written.clear()
    length = 2 ** int(gather(np.array(len(message))).max()).bit_length()  # few lengths, so few compilations
    for marks in gather(np.pad(message, (0, length - len(message)), constant_values=ord(" "))):
        await_files(json.loads(marks.tobytes()))
    on_any(False)  # or a quick host might write a file anew while a slow one still looks for the old


def on_leader(work: Callable[[], object]) -> None:
    """Does `work` on one host, after all have arrived and before any goes on."""
    meet()
    try:
        if is_leader():
            work()
    except BaseException:
        on_any(True)
        raise
    if on_any(False):
        raise InputError("The first host stopped. Its message says why.")
    meet()


def my_turns(count: int) -> range:
    """This host's part of `range(count)`."""
    return range(jax.process_index(), count, jax.process_count())


def my_share(batch: int) -> slice:
    """This host's rows of a global batch."""
    size = batch // jax.process_count()
    return slice(size * jax.process_index(), size * (jax.process_index() + 1))
