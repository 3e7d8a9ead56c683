"""Orbax checkpoints of a `TrainState`: parameters, optimiser, carry, key and step."""

import errno
import json
import logging
import sys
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

FORMAT = 2  # Format 1 kept the arrays directly in a step's folder, and `CheckpointManager` uses a subfolder.
KEPT = 2
# What TensorStore and Orbax say of a file that is cut, garbled or gone.
SIGNS_OF_DAMAGE = ("DATA_LOSS", "OUT_OF_RANGE", "NOT_FOUND", "not found", "do not match", "No structure")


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
        with _one_message(), closing(ocp.CheckpointManager(self._folder, options=options)) as manager:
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

    def _read(self, manager: ocp.CheckpointManager, step: int, wanted: dict[str, Any]) -> dict[str, Any]:
        path = self._folder / str(step)
        version = json.loads((path / "_CHECKPOINT_METADATA").read_bytes())["custom_metadata"]["format"]
        if version == FORMAT:
            return manager.restore(step, args=ocp.args.StandardRestore(wanted))
        if version == 1:
            with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
                return checkpointer.restore(path, wanted)
        raise InputError(f"{path} has format {version!r}, and this release reads formats 1 to {FORMAT}. Upgrade it.")

    def restore(self, template: TrainState) -> TrainState | None:
        """The latest checkpoint, laid out as `template` is, whatever the devices that saved it."""
        wanted = _by_path(template)
        with self._manager() as manager:
            steps = sorted(manager.all_steps())
            if not steps:
                return None
            try:
                stored = self._read(manager, steps[-1], wanted)
            except InputError:
                raise
            except Exception as error:  # Orbax and TensorStore raise many types, and wrap each other's
                raise InputError(self._explain(error, steps)) from None
        return jax.tree.unflatten(jax.tree.structure(template), [stored[name] for name in wanted])

    def _explain(self, error: BaseException, steps: list[int]) -> str:
        path, causes = self._folder / str(steps[-1]), [error]
        while cause := causes[-1].__cause__:
            causes.append(cause)
        is_damage = isinstance(causes[-1], FileNotFoundError | KeyError | UnicodeError | json.JSONDecodeError)
        if is_damage or any(sign in repr(cause) for cause in causes for sign in SIGNS_OF_DAMAGE):
            fallback = f"from step {steps[-2]}" if len(steps) > 1 else "from the start"
            return f"The checkpoint {path} is truncated or damaged. Delete that folder to train on {fallback}."
        return (
            f"The checkpoint {path} could not be restored, and may well be whole: {type(causes[-1]).__name__}: "
            f"{' '.join(str(causes[-1]).split())[:300]}. Mend that cause and run the same command again."
        )
