"""Orbax checkpoints of a `TrainState`: parameters, optimiser, carry, key and step."""

import errno
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from traceback import walk_tb
from types import TracebackType
from typing import Any

import jax
import orbax.checkpoint as ocp

from ...agents.update import TrainState
from ...data.errors import InputError
from ...data.places import plain_path

FORMAT = 3  # Earlier ones are of retired networks, whose weights `legacy` reads.
KEPT = 2
_one_at_a_time = threading.Lock()  # Orbax numbers its operations for the whole process


def _is_from_orbax(traceback: TracebackType | None, *sources: str) -> bool:
    files = [frame.f_code.co_filename for frame, _ in walk_tb(traceback)]
    return any("orbax" in source or "tensorstore" in source for source in (*files, *sources))


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return not _is_from_orbax(record.exc_info[2] if record.exc_info else None, record.pathname, record.getMessage())


@contextmanager
def _one_message() -> Iterator[None]:
    """Orbax reports a failure once for each array before it raises it. Only those reports are dropped."""
    loggers, hook = [logging.getLogger(name) for name in ("absl", "asyncio")], sys.unraisablehook
    sys.unraisablehook = lambda failure: None if _is_from_orbax(failure.exc_traceback) else hook(failure)
    for logger in loggers:
        logger.addFilter(_is_worth_logging)
    yield
    # After a failure the filters stay, since abandoned reads and writes are reported whenever they are collected.
    sys.unraisablehook = hook
    for logger in loggers:
        logger.removeFilter(_is_worth_logging)


def _by_path(state: Any) -> dict[str, Any]:
    """Flat names, so that what is stored does not depend on the classes of optax or of this package."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    @contextmanager
    def _manager(self) -> Iterator[ocp.CheckpointManager]:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=KEPT, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        with (
            _one_at_a_time,
            _one_message(),
            plain_path(self._folder) as folder,
            closing(ocp.CheckpointManager(folder, options=options)) as manager,
        ):
            yield manager

    def save(self, state: TrainState) -> None:
        step = int(jax.device_get(state.step))
        try:
            with self._manager() as manager:
                manager.save(
                    step, args=ocp.args.StandardSave(_by_path(state)), force=True, custom_metadata={"format": FORMAT}
                )
        except ValueError as error:  # TensorStore reports the system's errors as text
            path = str(self._folder / str(step))
            if "No space left" in str(error):
                raise OSError(errno.ENOSPC, "No space left on device", path) from None
            raise OSError(errno.EIO, str(error).split(" [")[0], path) from None

    def restore(self, template: TrainState) -> TrainState | None:
        """The latest checkpoint, laid out as `template` is, whatever the devices that saved it."""
        wanted = _by_path(template)
        with self._manager() as manager:
            if not (steps := sorted(manager.all_steps())):
                return None
            try:
                if (version := manager.metadata(steps[-1]).custom_metadata["format"]) != FORMAT:
                    raise ValueError(f"it has format {version!r}, and this release trains on from format {FORMAT}")
                stored = manager.restore(steps[-1], args=ocp.args.StandardRestore(wanted))
            except Exception as error:  # Orbax and TensorStore raise many types, and wrap each other's
                cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
                fallback = f"step {steps[-2]}" if len(steps) > 1 else "the start"
                raise InputError(
                    f"The checkpoint {self._folder / str(steps[-1])} could not be restored ({cause}). Mend that cause, "
                    f"or if the checkpoint is damaged, delete that folder to train on from {fallback}."
                ) from None
        return jax.tree.unflatten(jax.tree.structure(template), [stored[name] for name in wanted])
