"""Orbax checkpoints of a `TrainState`: parameters, optimiser, carry, key and step."""

import errno
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from ...agents.update import TrainState
from ...data.errors import InputError
from ...data.files import FORMAT, check_format
from ..runtime import hosts

KEPT = 2


@contextmanager
def _checkpointer() -> Iterator[ocp.Checkpointer]:
    # Orbax logs each failure at length before raising it, and we give one message for it instead.
    logging.disable(logging.CRITICAL)
    try:
        with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
            yield checkpointer
    finally:
        logging.disable(logging.NOTSET)


def _finished(folder: Path) -> list[Path]:
    """Oldest first. Orbax gives a checkpoint its plain name only once it is whole."""
    return sorted((path for path in folder.absolute().glob("*") if path.name.isdigit()), key=lambda p: int(p.name))


def _by_path(state: Any) -> dict[str, Any]:
    """Flat names, so that what is stored does not depend on the classes of optax or of this package."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def save(folder: Path, state: TrainState) -> None:
    path = folder.absolute() / str(int(state.step))
    try:
        with _checkpointer() as checkpointer:
            checkpointer.save(path, _by_path(state), custom_metadata={"format": FORMAT})
    except ValueError as error:  # TensorStore reports the system's errors as text
        if "No space left" in str(error):
            raise OSError(errno.ENOSPC, "No space left on device", str(path)) from None
        raise OSError(errno.EIO, str(error).split(" [")[0], str(path)) from None

    def tidy() -> None:
        for old in set(folder.absolute().iterdir()) - set(_finished(folder)[-KEPT:]):
            shutil.rmtree(old, ignore_errors=True)

    hosts.on_leader(tidy)


def restore(folder: Path, template: TrainState) -> TrainState | None:
    """The latest checkpoint, laid out as `template` is, whatever the devices that saved it."""
    finished = _finished(folder)
    if not finished:
        return None
    wanted = _by_path(template)
    try:
        with _checkpointer() as checkpointer:
            version = checkpointer.metadata(finished[-1]).custom_metadata["format"]
            stored = checkpointer.restore(finished[-1], wanted) if version == FORMAT else {}
    except Exception:  # Orbax and TensorStore raise many types for damaged files
        fallback = f"from step {finished[-2].name}" if len(finished) > 1 else "from the start"
        raise InputError(
            f"The checkpoint {finished[-1]} is truncated or damaged. Delete that folder to train on {fallback}."
        ) from None
    check_format(version, finished[-1])
    return jax.tree.unflatten(jax.tree.structure(template), [stored[name] for name in wanted])
