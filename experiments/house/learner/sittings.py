"""Stores portraits of many kinds, each with a box round every portable object and the name of one."""

from functools import partial
from pathlib import Path

import numpy as np

from ....data.records import to_records
from ....data.shards import shard_path, write_shard
from ....data.table import Table, is_sealed, seal_table
from ....envs.house.world import World
from ....envs.keys import TRAINING
from ...runtime import hosts
from ...runtime.progress import progress
from .portraits import AS_MET, OBJECTS_PER_HOUSE, portraits

HOUSES_PER_CALL = 32
SHARD = 25 * HOUSES_PER_CALL * OBJECTS_PER_HOUSE
FRAMES, CAPTIONS = "frames", "captions"


def stored_portraits(world: World, counts: np.ndarray, seed: int, folder: Path) -> tuple[Table, np.ndarray]:
    """So many portraits of each of the world's kinds, in training houses: their frames, and a record for each."""
    if hosts.on_any(not is_sealed(folder / CAPTIONS)):
        objects = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts), dtype=np.int32), counts))
        shards = np.split(objects, range(SHARD, len(objects), SHARD))
        missing = [shard for shard in hosts.my_turns(len(shards)) if not shard_path(folder / CAPTIONS, shard).exists()]
        with progress("Drawing portraits", sum(len(shards[shard]) for shard in missing)) as advance:
            for shard in missing:
                images, boxes = portraits(world, shards[shard], AS_MET, TRAINING, seed, shard * SHARD, HOUSES_PER_CALL)
                write_shard(folder / FRAMES, shard, images, packed=True)
                write_shard(
                    folder / CAPTIONS, shard, to_records({"name": shards[shard], "boxes": boxes.astype(np.int16)})
                )
                advance(len(images))
        for table in (FRAMES, CAPTIONS):
            hosts.on_leader(partial(seal_table, folder / table, len(shards)))
    return Table(folder / FRAMES), np.concatenate([*Table(folder / CAPTIONS).shards()])
