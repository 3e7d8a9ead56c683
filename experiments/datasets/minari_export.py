"""The house's demonstrations as a Minari dataset, with nothing lost."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError, require
from ...data.minari_import import CHOSEN
from ...data.records import from_records
from ...envs.house.types import Action, Observation, State
from ...envs.outcomes import RUNNING, TIMEOUT
from ..runtime.progress import progress
from .collection import scenes_of
from .worlds import world_of_demonstrations

DESCRIPTION = (
    "Scripted demonstrations in the innerspeech house. The actions are those carried out, noise included. "
    f"The info {CHOSEN} holds the demonstrator's own choice, with the last repeated for the final observation."
)


def _episodes(folder: Path) -> Iterator[list[Any]]:
    """The episodes of each shard."""
    from minari.data_collector import EpisodeBuffer

    demonstrations, world = Demonstrations(folder), world_of_demonstrations(folder)
    texts = np.array(demonstrations.texts, object)

    @jax.jit
    def last_step(state: State, action: Action) -> tuple[Observation, jax.Array]:
        """Minari needs the observation after the last step too, which a learner never sees."""
        state, outcome = world.step(state, action)
        return world.observe(state)[0], outcome

    def movements(steps: np.ndarray, prefix: str) -> dict[str, np.ndarray]:
        columns = steps[f"{prefix}movement"].astype(np.int64).T
        return {name: c + low for (name, (low, _)), c in zip(demonstrations.movement.items(), columns, strict=True)}

    def episode(frames: np.ndarray, steps: np.ndarray, states: np.ndarray) -> Any:
        executed, padded = movements(steps, "executed_"), steps[[*range(len(steps)), -1]]
        action = Action._make(np.array([*(c[-1] for c in executed.values()), steps["executed_speech"][-1]], np.int32))
        final, outcome = jax.device_get(last_step(from_records(State, states["state"][-1]), action))
        is_last = np.arange(len(steps)) == len(steps) - 1
        return EpisodeBuffer(
            observations={
                "image": np.concatenate([frames, final.image[None]]),
                "text": [*texts[steps["text"]], world.phrases[final.text]],
            },
            actions={**executed, "text": list(texts[steps["executed_speech"]])},
            rewards=steps["reward"],
            terminations=is_last & (outcome not in (RUNNING, TIMEOUT)),
            truncations=is_last & (outcome in (RUNNING, TIMEOUT)),
            infos={CHOSEN: {**movements(padded, ""), "text": list(texts[padded["speech"]])}},
        )

    tables = demonstrations.frames, demonstrations.steps, scenes_of(folder)
    for shard in zip(*(table.shards() for table in tables), strict=True):
        starts = np.flatnonzero(shard[1]["first"])[1:]
        yield [episode(*parts) for parts in zip(*(np.split(rows, starts) for rows in shard), strict=True)]


def export_dataset(folder: Path, dataset_id: str) -> Path:
    """Writes the dataset among Minari's local ones, whole or not at all, and returns its folder."""
    minari = require("minari", extra="minari")
    from ...envs.house import gym_adapter

    frames = Demonstrations(folder).frames
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise InputError(f"{dataset_id!r} is no Minari id: write one like innerspeech/background-v0.") from None
    if (path := minari.storage.get_dataset_path(dataset_id)).exists():
        raise InputError(f"The dataset {dataset_id} is already in {path}. Delete it, or raise the version.")
    with warnings.catch_warnings(), progress("Exporting", len(frames)) as advance:
        warnings.simplefilter("ignore")  # Minari asks for an author and an address, which are the user's to give
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            [],
            observation_space=gym_adapter.observation_space(*frames.row_shape[1::-1]),
            action_space=gym_adapter.action_space(),
            algorithm_name="scripted demonstrator",
            description=DESCRIPTION,
            jpeg_encoding=False,
        )
        try:
            for episodes in _episodes(folder):
                dataset.update_dataset_from_buffer(episodes)
                advance(sum(len(episode.rewards) for episode in episodes))
        except BaseException:
            with contextlib.redirect_stdout(sys.stderr):
                minari.delete_dataset(dataset_id)
            raise
    return path
