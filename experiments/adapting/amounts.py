"""The sizes and amounts that suit a user's dataset. The network and its losses are the same for all."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ...data.importing import Dataset
from ..config.presets import FOR_MANY_EPISODES, ROBOT
from ..config.schema import DatasetConfig
from ..config.settings import flatten

PLAYED_SECONDS, MOST_PLAYED = 0.6, 64  # of a chunk, in seconds and in steps
MANY_EPISODES = 400
LEAST_OBSERVATIONS = 10  # in an average episode
DISCRETE_SECONDS = 0.2  # a chunk's choices are drawn one by one, so they may not fit together for longer
UPDATES_PER_ROOT, UPDATE_RANGE = 62, (2000, 20_000)  # for the square root of the number of observations
KEYPOINTS_WITHOUT_CAPTIONS = 32  # since no word then tells the policy where anything is
MOST_ROWS = 16  # of cells


def suited_settings(dataset: Dataset, config: DatasetConfig, given: Collection[str]) -> dict[str, Any]:
    """Changes to `config`, by dotted name. They leave alone the settings that the user has `given`."""
    is_robot = bool(dataset.fps) and any(field.continuous for field in dataset.fields)
    played = (dataset.fps or 0) * (PLAYED_SECONDS if is_robot else DISCRETE_SECONDS)
    played = max(1, round(min(played, MOST_PLAYED, dataset.steps / len(dataset.chosen) / LEAST_OBSERVATIONS)))
    settings = dict(flatten({"agent": ROBOT})) if is_robot else {}
    if is_robot and len(dataset.chosen) >= MANY_EPISODES:
        settings |= flatten({"agent.network": FOR_MANY_EPISODES})
    if is_robot and not (config.captions or config.captioner):
        settings["agent.network.keypoints"] = KEYPOINTS_WITHOUT_CAPTIONS
    settings["agent.network.actions_per_observation"] = played
    updates = np.clip(UPDATES_PER_ROOT * np.sqrt(dataset.steps / played), *UPDATE_RANGE)
    settings["agent.optimizer.updates"] = int(round(updates, -2))
    cell_size = next((side for side in (8, 16) if (dataset.height or 0) <= MOST_ROWS * side), 32)
    settings |= {f"{learner}.network.cell_size": cell_size for learner in ("agent", "captioning")}
    if any(name.startswith("captioning.") for name in set(given) - {"captioning.rare_below", "captioning.max_boost"}):
        settings["agent.caption_source"] = "both"
    return {name: value for name, value in settings.items() if name not in given}
