"""The images by which a captioner is shown at work."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data.table import Table, seal_table, write_shard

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
