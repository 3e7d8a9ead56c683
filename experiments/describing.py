"""Runs a frozen captioner over many frames, on all of this host's devices."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..agents.update import Params, cast
from ..data.table import Table, is_sealed, seal_table, shard_path, write_shard
from . import hosts
from .config import InnerSpeechConfig
from .models import TrainedCaptioner
from .progress import progress

FRAMES_PER_CPU, FRAMES_PER_ACCELERATOR = 128, 2048


def over_frames(model: TrainedCaptioner, function: Callable[..., jax.Array]) -> Callable[..., np.ndarray]:
    """Compiles `function(bound captioner, *arrays)` for arrays with any number of rows."""
    devices = jax.local_devices()
    size = len(devices) * (FRAMES_PER_CPU if devices[0].platform == "cpu" else FRAMES_PER_ACCELERATOR)
    mesh = Mesh(np.array(devices), "frames")
    params = jax.device_put(cast(model.params, model.network.dtype), NamedSharding(mesh, PartitionSpec()))

    @jax.jit
    def compiled(params: Params, *arrays: Any) -> jax.Array:
        return function(model.module.bind({"params": params}), *arrays)

    def run(*arrays: np.ndarray) -> np.ndarray:
        results = []
        for start in range(0, len(arrays[0]), size):
            rows = np.arange(start, start + size).clip(max=len(arrays[0]) - 1)
            chunk = jax.device_put([array[rows] for array in arrays], NamedSharding(mesh, PartitionSpec("frames")))
            results.append(np.asarray(compiled(params, *chunk)))
        return np.concatenate(results)[: len(arrays[0])]

    return run


def greedy_captioner(model: TrainedCaptioner) -> Callable[[np.ndarray], list[str]]:
    """Maps images to one greedy caption each."""
    describe = over_frames(model, lambda net, image: net.describe(net.look(image), None, (1, model.caption_length)))
    return lambda images: [model.vocabulary.decode(tokens[0]) for tokens in describe(images)]


def write_inner_speech(
    model: TrainedCaptioner, frames: Table, config: InnerSpeechConfig, seed: int, folder: Path
) -> None:
    """Stores sampled captions of every frame, as a table of tokens `[sample, length]`."""
    if not hosts.on_any(not is_sealed(folder)):
        return

    def sample(captioner: Any, image: jax.Array, row: jax.Array) -> jax.Array:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(seed), row)
        shape = config.samples, model.caption_length
        return captioner.describe(captioner.look(image), keys, shape, config.temperature)

    describe, shards = over_frames(model, sample), len(frames.starts) - 1
    missing = [shard for shard in hosts.my_turns(shards) if not shard_path(folder, shard).exists()]
    rows = [np.arange(*frames.starts[shard : shard + 2], dtype=np.uint32) for shard in missing]
    with progress("Captioning every frame", sum(map(len, rows))) as advance:
        for shard, numbers in zip(missing, rows, strict=True):
            tokens = describe(frames.shard(shard), numbers)
            write_shard(folder, shard, tokens.astype(np.min_scalar_type(len(model.vocabulary))))
            advance(len(numbers))
    hosts.on_leader(lambda: seal_table(folder, shards, vocabulary=model.vocabulary.words))
