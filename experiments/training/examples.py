"""What is kept beside a captioner: its scores, and the images by which it is shown at work."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.shards import write_shard
from ...data.table import Table, is_sealed, seal_table
from ..runtime import hosts
from ..runtime.workspace import stored
from .models import TrainedCaptioner

EXAMPLES = 8


class Examples(NamedTuple):
    """A few images that a captioner did not train on, kept beside it."""

    images: np.ndarray
    references: list[str]
    source: str  # what to call the references


def write_examples(folder: Path, examples: Examples) -> None:
    write_shard(folder / "examples", 0, examples.images)
    seal_table(folder / "examples", 1, references=examples.references, source=examples.source)


def read_examples(folder: Path) -> Examples:
    table = Table(folder / "examples")
    return Examples(table.shard(0), **table.details)


def kept_examples(folder: Path, choose: Callable[[], Examples]) -> Examples:
    """Those beside the captioner in `folder`, chosen first if they are not there."""
    if hosts.on_any(not is_sealed(folder / "examples")):
        examples = choose()
        hosts.on_leader(lambda: write_examples(folder, examples))
    return read_examples(folder)


def stored_quality(folder: Path, model: TrainedCaptioner, score: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The scores beside the captioner in `folder`, computed first if they are not there or are of other weights."""
    mark = {"params_sha256": model.digest}
    return stored(
        folder / "quality.json", lambda: score() | mark, lambda quality: mark.items() <= (mark | quality).items()
    )
