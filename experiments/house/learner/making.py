"""Gives an agent a recognizer, trained on thousands of generated kinds, with which it can learn words at once."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ....agents.update import Params
from ....data.errors import InputError
from ....data.table import Table
from ....envs.domain import split_index
from ....envs.house.invention import generated_kinds
from ....envs.house.kinds import built_in_kinds
from ....envs.house.world import World
from ...config.schema import Runtime
from ...datasets.domains import check_fits_the_house
from ...runtime.workspace import Workspace, locked
from ...training.models import TrainedAgent
from ...words import lexicon
from ...words.learner import Learner
from ...words.recognizer import CELL, Recognizer, from_corners
from .config import LearnerConfig
from .sittings import stored_portraits
from .training import train_recognizer

PORTRAIT_SETTINGS = ("seed", "kinds", "portraits", "familiar_portraits", "variation")
FAMILIAR_SHOTS = 200


def _portraits(model: TrainedAgent, config: LearnerConfig, folder: Path) -> tuple[Table, np.ndarray]:
    generated = generated_kinds(config.kinds, split_index("training"))
    world = World(model.width, model.height, built_in_kinds() + generated, variation=config.variation)
    counts = [config.familiar_portraits * kind.portable for kind in built_in_kinds()] + [
        config.portraits
    ] * config.kinds
    return stored_portraits(world, np.array(counts), config.seed, folder)


def _familiar(recognizer: Recognizer, params: Params, frames: Table, captions: np.ndarray) -> lexicon.Lexicon:
    """The built-in kinds, so that none is taken for a new one."""
    looks = jax.jit(partial(recognizer.apply, {"params": params}, method="looks"))
    shown, found = captions["boxes"][:, 0].any(axis=-1), []
    for name in np.unique(captions["name"][shown & (captions["name"] < len(built_in_kinds()))]):
        rows = np.resize(np.flatnonzero(shown & (captions["name"] == name)), FAMILIAR_SHOTS)
        found.append(np.asarray(looks(frames.take(rows), from_corners(jnp.asarray(captions["boxes"][rows, :1]))))[:, 0])
    return lexicon.of_familiar(found)


def make_learner(model: TrainedAgent, config: LearnerConfig, out: Path, runtime: Runtime) -> TrainedAgent:
    """Stores it in `out/agent`. The recognizer does not depend on the agent, whose own weights stay as they are."""
    check_fits_the_house(model)
    model.check_trainable()
    if (model.network.fusion, model.network.cell_size) != ("parsing", CELL):
        raise InputError(f"A learner needs an agent with parsing fusion and a cell_size of {CELL}. Train such a one.")
    if isinstance(model, Learner) or model.learned:
        raise InputError("This agent can learn words already, or has. Start from another, such as pretrained.")
    workspace, size = Workspace(out), {"width": model.width, "height": model.height}
    with locked(out):
        settings = {name: getattr(config, name) for name in PORTRAIT_SETTINGS}
        with workspace.stage("portraits", **settings, **size).open() as folder:
            frames, captions = _portraits(model, config, folder)
        with workspace.stage("recognizer", learner=config).open(frames=frames.digest()) as folder:
            params = train_recognizer(config, frames, captions, folder, runtime)
        familiar = _familiar(Recognizer(config.recognizer), params, frames, captions)
        params = model.params | {"recognizer": params, "lexicon": familiar._asdict()}
        parts: dict[str, Any] = vars(model) | {"params": params, "familiar": None}
        learner = Learner(**parts, recognizer=config.recognizer)
        return workspace.stage("agent", learner=config, start=model.digest).model(Learner, lambda _: learner)
