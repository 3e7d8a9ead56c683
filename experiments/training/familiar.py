"""A sample of the cells that an agent trained on. A word that is taught later must point at none of them."""

from functools import partial
from typing import Any

import numpy as np

from ...agents.networks.agent import Agent
from ...agents.update import Params, cast
from ...data.compiling import lightly_jit
from ...data.table import Table
from .models import TrainedAgent

KEPT, PER_ROUND = 4096, 128
MOST_CELLS, MOST_FRAMES, FRAMES_PER_CALL = 100_000, 2048, 16


@partial(lightly_jit, static_argnums=0)
def _keys(agent: Agent, params: Params, images: Any) -> Any:
    return agent.bind({"params": cast(params, agent.config.dtype)}).glimpse(images).grounding.keys


def keys_of(model: TrainedAgent, params: Params, images: np.ndarray) -> np.ndarray:
    """`[image, cell, width]`: what the embedding of a word is set against."""
    module, calls = model.module, np.resize(range(len(images)), (-(-len(images) // FRAMES_PER_CALL), FRAMES_PER_CALL))
    return np.concatenate([_keys(module, params, images[rows]) for rows in calls], dtype=np.float32)[: len(images)]


def _spread(keys: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Drawn as k-means++ draws, since a plain sample would be nearly all background."""
    squares, distances = (keys**2).sum(axis=1), np.full(len(keys), np.inf)
    rounds = [rng.integers(len(keys), size=PER_ROUND)]
    while len(rounds) * PER_ROUND < KEPT:
        nearest = (squares[rounds[-1], None] - 2 * keys[rounds[-1]] @ keys.T).min(axis=0) + squares
        distances = np.minimum(distances, nearest.clip(0))
        weights = distances**2 + 1e-12
        rounds.append(rng.choice(len(keys), PER_ROUND, p=weights / weights.sum()))
    return keys[np.concatenate(rounds)]


def familiar_keys(model: TrainedAgent, inputs: Table, rows: np.ndarray) -> np.ndarray:
    """`[cell, width]`, of random frames among `rows`."""
    rng, found = np.random.default_rng(0), []
    chosen = rng.permutation(rows)[:MOST_FRAMES]
    for part in np.array_split(chosen, -(-len(chosen) // (4 * FRAMES_PER_CALL))):
        keys = keys_of(model, model.params, inputs.take(part))
        keys = keys.reshape(-1, keys.shape[-1])
        found.append(keys[rng.permutation(len(keys))[: MOST_CELLS * len(part) // len(chosen)]])
    return _spread(np.concatenate(found), rng).astype(np.float16)
