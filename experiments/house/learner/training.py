"""Trains a recognizer, from frames, boxes, and the name of what is in one box of each frame."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from ....agents.update import Params
from ....data.table import Table
from ...config.schema import Runtime
from ...runtime import hosts
from ...training.loop import Learner, Phase, train
from ...words.recognizer import Recognizer
from .batches import PortraitBatches
from .config import LearnerConfig
from .objective import recognizer_objective


def train_recognizer(
    config: LearnerConfig, frames: Table, captions: np.ndarray, folder: Path, runtime: Runtime
) -> Params:
    """`captions` has a record for each frame, with its `name` and its `boxes`."""
    recognizer = Recognizer(config.recognizer)
    batches = PortraitBatches(
        captions["name"],
        captions["boxes"],
        config.kinds_per_update,
        config.views_per_update,
        config.seed,
        hosts.my_share,
    )

    def initialize(key: jax.Array) -> tuple[Params, None]:
        return recognizer.init(key, jnp.zeros(frames.row_shape, jnp.uint8))["params"], None

    phase = Phase(config.optimizer.updates, recognizer_objective(recognizer), batches)
    learner = Learner(initialize, [phase], config.optimizer, config.seed, frames=frames)
    return train(learner, folder, runtime, "Training the recognizer")
