"""Tables that hold something for each frame of another, such as inner speech or an encoder's features."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...data.shards import shard_path, write_shard
from ...data.table import Table, is_sealed, seal_table
from ..runtime import hosts
from ..runtime.progress import progress


def filled(folder: Path, frames: Table, rows_of: Callable[[int], np.ndarray], title: str, **details: Any) -> Table:
    """Stores `rows_of(shard)` for each shard of `frames` that `folder` still lacks. The hosts take turns."""
    if hosts.on_any(not is_sealed(folder)):
        sizes = np.diff(frames.starts).tolist()
        missing = [shard for shard in hosts.my_turns(len(sizes)) if not shard_path(folder, shard).exists()]
        with progress(title, sum(sizes[shard] for shard in missing)) as advance:
            for shard in missing:
                write_shard(folder, shard, rows_of(shard))
                advance(sizes[shard])
        hosts.on_leader(lambda: seal_table(folder, len(sizes), **details))
    return Table(folder)
