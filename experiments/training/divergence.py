"""Stops a training whose loss has run away, before anything of it is saved."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...data.errors import InputError
from ..runtime.workspace import way_to_redo

# A phase may end with its first loss doubled and this much more, since that first loss is of one noisy batch.
SLACK = 10.0
SPIKE = 100  # on the way, it may be this many times as high again


def _diverged(label: str, finding: str, folder: Path) -> InputError:
    return InputError(
        f"{label} diverged: {finding}. Nothing from then on is saved. "
        f"{way_to_redo(folder)} and run again with a lower learning rate."
    )


def check_finite(
    label: str, folder: Path, metrics: Mapping[str, np.ndarray], names: Sequence[str], steps: range
) -> None:
    for index, step in enumerate(steps):
        for name in (*names, "gradient_norm"):
            if not np.isfinite(value := metrics[name][index]):
                raise _diverged(label, f"the term {json.dumps(name)} is {value} at update {step + 1}", folder)


def check_level(label: str, folder: Path, initial: float, loss: float, step: int, is_last: bool) -> None:
    if loss > (2 * abs(initial) + SLACK) * (1 if is_last else SPIKE):
        raise _diverged(label, f"the loss rose from {initial:,.1f} to {loss:,.1f} by update {step}", folder)
