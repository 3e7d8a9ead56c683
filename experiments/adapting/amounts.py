"""The sizes and amounts that suit a user's dataset. The network and its losses are the same for all."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ...data.importing import Dataset
from ..config.presets import ROBOT
from ..config.schema import DatasetConfig
from ..config.settings import flatten

PLAYED_SECONDS, LEAST_OBSERVATIONS = 0.8, 8  # of a chunk, and in an average episode
DISCRETE_SECONDS = 0.2  # a chunk's choices are drawn one by one, so they may not fit together for longer
UPDATES_PER_ROOT, UPDATE_RANGE = 35, (1000, 20_000)  # for the square root of the number of observations
MOST_ROWS = 16  # of cells


def suited_settings(dataset: Dataset, config: DatasetConfig, given: Collection[str]) -> dict[str, Any]:
    """Changes to `config`, by dotted name. They leave alone the settings that the user has `given`."""
    is_robot = bool(dataset.fps) and any(field.continuous for field in dataset.fields)
    played = (dataset.fps or 0) * (PLAYED_SECONDS if is_robot else DISCRETE_SECONDS)
    played = max(1, round(min(played, dataset.steps / len(dataset.chosen) / LEAST_OBSERVATIONS)))
    settings = dict(flatten({"agent": ROBOT})) if is_robot else {}
    settings["agent.network.actions_per_observation"] = played
    updates = np.clip(UPDATES_PER_ROOT * np.sqrt(dataset.steps / played), *UPDATE_RANGE)
    settings["agent.optimizer.updates"] = int(round(updates, -2))
    cell_size = next((side for side in (8, 16) if (dataset.height or 0) <= MOST_ROWS * side), 32)
    settings |= {f"{learner}.network.cell_size": cell_size for learner in ("agent", "captioning")}
    if any(name.startswith("captioning.") for name in set(given) - {"captioning.rare_below", "captioning.max_boost"}):
        settings["agent.caption_source"] = "both"
    return {name: value for name, value in settings.items() if name not in given}
