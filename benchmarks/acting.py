"""How long `select_action` keeps a robot's control loop waiting."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from ..data.chunks import Scaling
from ..data.compiling import lightly_jit
from ..data.errors import InputError
from ..data.observations import side_by_side
from ..experiments.scoring.actor import Actor
from ..experiments.training.encoders import revision_of
from ..experiments.training.initializing import initial_params
from ..experiments.words.opening import SHIPPED, open_agent

FPS, PLAYED, CALLS = 30, 18, 1000  # `lerobot train` plays 18 steps of a chunk at that rate
CAMERAS, ENCODER = {"front": (640, 480), "wrist": (640, 480)}, "facebook/dinov2-small"


def _stand_in(has_encoder: bool) -> Actor:
    """The tabletop's network with random weights, for two large cameras and a robot's rate."""
    model, cameras = open_agent(SHIPPED["pretrained-tabletop"]), side_by_side(CAMERAS, 96)
    network = replace(model.network, actions_per_observation=PLAYED)
    network = replace(network, vision=ENCODER, cell_size=16) if has_encoder else network
    scaling = Scaling(None, 0.0, (0.0,) * 2 * PLAYED, (1.0,) * 2 * PLAYED)
    model = replace(
        model, network=network, revision=revision_of(network), scalings=dict.fromkeys(model.scalings, scaling)
    )
    model = replace(
        model, width=sum(each.scaled[0] for each in cameras), observed=replace(model.observed, cameras=cameras, fps=FPS)
    )
    return Actor(model.trained(lightly_jit(partial(initial_params, model), 0)(jax.random.key(0))))


def call_times(has_encoder: bool, seconds: float) -> dict[str, Any]:
    """In milliseconds, of the calls after the first. Frames come as LeRobot gives them: floats, with channels first."""
    try:
        actor, rng, waits = _stand_in(has_encoder), np.random.default_rng(0), []
    except InputError as error:  # the encoder needs an extra, and a download
        return {"skipped": str(error)}
    seen: dict[str, Any] = {name: rng.random((1, 3, *size[::-1]), np.float32) for name, size in CAMERAS.items()}
    seen |= {name: np.mean(spans, axis=1)[None] for name, spans in actor.model.observed.states.items()}
    actor.select_action(seen := seen | {"task": "Pick up the mug."})
    for _ in range(min(CALLS, round(200 * seconds))):
        started = time.perf_counter()
        actor.select_action(seen)
        waits.append(time.perf_counter() - started)
        time.sleep(max(0.0, 1 / FPS - waits[-1]))
    return {"calls": len(waits), "median_ms": 1000 * float(np.median(waits)), "slowest_ms": 1000 * max(waits)}
