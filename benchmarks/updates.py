"""Times and weighs the updates, on stand-in data that is already on the devices."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..agents.config import OptimizerConfig
from ..agents.update import Objective, gradients
from ..experiments.config.schema import Experiment, Runtime
from ..experiments.runtime import sharding
from ..experiments.training.feeding import load_batches
from ..experiments.training.loop import Learner, Phase, make_dispatch, rates_of, train
from .sizing import stand_in_learners, update_flops
from .timing import host_waits, timed

GEMM_SIDE = {"cpu": 2048}
SMALL_BATCH, GROWTH = 1024, 8  # in frames


def gemm_speed(dtype: str, seconds: float) -> dict[str, Any]:
    side = GEMM_SIDE.get(jax.default_backend(), 8192)
    matrix, product = jax.random.normal(jax.random.key(0), (side, side), dtype), jax.jit(lambda x: x @ x)
    _, rate = timed(lambda: 2 * side * product(matrix).block_until_ready().size, seconds)
    # Virtual CPU devices share their cores, and one product already uses them all.
    devices = 1 if jax.default_backend() == "cpu" else jax.device_count()
    return {"side": side, "dtype": dtype, "flops_per_second": rate * devices}


def update_speed(config: Experiment, name: str, phase_index: int, runtime: Runtime, seconds: float) -> dict[str, Any]:
    learner = stand_in_learners(config)[name]
    mesh, phase, size = sharding.all_devices(), learner.phases[phase_index], runtime.updates_per_dispatch
    shardings = sharding.state_shardings(mesh, jax.eval_shape(learner.first_state), runtime.shard_parameters)
    state = jax.jit(learner.first_state, out_shardings=shardings)()
    dispatch = make_dispatch(phase.objective, phase.until, shardings)
    batches = load_batches(mesh, phase.batch, range(size), size, None)

    def work() -> int:
        nonlocal state
        state, _ = jax.block_until_ready(
            dispatch(state, batches, size, rates_of(learner, phase_index % len(learner.phases)))
        )
        return size

    compiling, rate = timed(work, seconds)
    frames = sum(int(np.prod(x.shape[:-3])) for x in jax.tree.leaves(phase.batch(0)) if x.dtype == np.uint8)
    flops = update_flops(learner, phase_index)
    return {
        "batch": frames,
        "compile_seconds": compiling,
        "frames_per_second": rate * frames,
        "flops_per_update": flops,
        "flops_per_second": rate * flops,
    }


def _gradient_memory(config: Experiment, frames: int) -> int:
    """The compiler's own count of the scratch space. The weights and the optimiser do not grow with the batch."""
    learner = stand_in_learners(replace(config, agent=replace(config.agent, lanes=frames // config.agent.unroll)))[
        "agent"
    ]
    phase = learner.phases[0]
    lowered = jax.jit(partial(gradients, phase.objective)).lower(jax.eval_shape(learner.first_state), phase.batch(0))
    memory = lowered.compile().memory_analysis()
    assert memory is not None
    return memory.temp_size_in_bytes


def update_memory_growth(config: Experiment) -> float:
    return _gradient_memory(config, GROWTH * SMALL_BATCH) / _gradient_memory(config, SMALL_BATCH)


def training_host_waits(runtime: Runtime, scratch: Path) -> int:
    """In 1,000 updates of the training loop. They do not depend on what it trains, so this trains one number."""
    objective = Objective(lambda params, carry, batch, key: ({"size": params["x"] ** 2}, carry), {"size": 1.0})
    phase = Phase(1000, objective, lambda step: np.zeros(jax.local_device_count()))
    learner = Learner(lambda key: ({"x": jnp.ones(())}, None), [phase], OptimizerConfig(phase.until), 0)
    return host_waits(lambda: train(learner, scratch / "training", runtime, "Counting waits"))
