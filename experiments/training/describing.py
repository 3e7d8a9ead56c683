"""Runs a frozen captioner over many frames, on all of this host's devices."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...agents.networks.captioner import Captioner
from ...agents.update import Params, cast
from ...data.compiling import lightly_jit
from ...data.table import Table
from ...data.vocabulary import PAD
from ...losses import sequence_log_prob
from ..config.schema import InnerSpeechConfig
from .models import TrainedCaptioner

FRAMES_PER_CPU, FRAMES_PER_ACCELERATOR = 32, 2048  # on a CPU, what stays in the cache


@partial(lightly_jit, static_argnums=(0, 1, 2))
def _compiled(
    function: Callable[..., jax.Array], module: Captioner, settings: tuple, params: Params, *arrays: Any
) -> jax.Array:
    return function(module.bind({"params": cast(params, module.config.dtype)}), *settings, *arrays)


def _over_frames(
    model: TrainedCaptioner, function: Callable[..., jax.Array], settings: tuple, *arrays: np.ndarray
) -> np.ndarray:
    """`function(bound captioner, *settings, *arrays)` in chunks of one size, so that it compiles once."""
    devices, count = jax.local_devices(), len(arrays[0])
    size = len(devices) * (FRAMES_PER_CPU if devices[0].platform == "cpu" else FRAMES_PER_ACCELERATOR)
    mesh = Mesh(np.array(devices), "frames")
    params = jax.device_put(model.weights, NamedSharding(mesh, PartitionSpec()))
    results = []
    for start in range(0, count, size):
        rows = np.arange(start, start + size).clip(max=count - 1)
        chunk = jax.device_put([array[rows] for array in arrays], NamedSharding(mesh, PartitionSpec("frames")))
        results.append(_compiled(function, model.module, settings, params, *chunk))
    return np.concatenate(jax.device_get(results))[:count]


def _greedy(captioner: Captioner, length: int, image: jax.Array) -> jax.Array:
    return captioner.describe(captioner.look(image), None, (1, length))[:, 0]


def _sample(
    captioner: Captioner, config: InnerSpeechConfig, length: int, image: jax.Array, seed: jax.Array, row: jax.Array
) -> jax.Array:
    keys = jax.vmap(lambda seed, row: jax.random.fold_in(jax.random.key(seed), row))(seed, row)
    return captioner.describe(captioner.look(image), keys, (config.samples, length), config.temperature)


def _log_prob(captioner: Captioner, image: jax.Array, tokens: jax.Array) -> jax.Array:
    return sequence_log_prob(
        captioner.caption_logits(captioner.look(image), tokens[:, None])[:, 0], tokens, tokens != PAD
    )


def greedy_captions(model: TrainedCaptioner, images: np.ndarray) -> list[str]:
    return list(map(model.vocabulary.decode, _over_frames(model, _greedy, (model.caption_length,), images)))


def log_probabilities(model: TrainedCaptioner, images: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    """log q(y|x) of each image's text."""
    return _over_frames(model, _log_prob, (), images, model.read(texts))


def sampled_captions(
    model: TrainedCaptioner, frames: Table, config: InnerSpeechConfig, seed: int, shard: int
) -> np.ndarray:
    """Tokens `[frame, sample, length]` for one shard of frames."""
    rows = np.arange(*frames.starts[shard : shard + 2], dtype=np.uint32)
    arrays = frames.shard(shard), np.full_like(rows, seed), rows
    return _over_frames(model, _sample, (config, model.caption_length), *arrays)
