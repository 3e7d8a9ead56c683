"""Run by test_scale.py in processes of their own: `worker.py OUT SHARD_PARAMETERS [PORT HOST_INDEX]`.

Stores the losses and gradients of the first update of each learner.
"""

import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np

from innerspeech.agents.update import gradients
from innerspeech.benchmarks.sizing import stand_in_learners
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.config.schema import Runtime
from innerspeech.experiments.runtime import hosts, sharding
from innerspeech.experiments.training.feeding import load_batches


def varied(batch, step):
    """This host's share of a global batch whose images all differ."""

    def share(field):
        if field.dtype == np.uint8:
            field = np.random.default_rng(step).integers(256, size=field.shape, dtype=np.uint8)
        return field[hosts.my_share(len(field))]

    return jax.tree.map(share, batch(step))


def first_gradients(learner, shard_parameters):
    mesh, phase = sharding.all_devices(), learner.phases[-1]
    shardings = sharding.state_shardings(mesh, jax.eval_shape(learner.first_state), shard_parameters)
    state = jax.jit(learner.first_state, out_shardings=shardings)()
    batches = load_batches(mesh, partial(varied, phase.batch), range(1), 1, None)
    compute = jax.jit(lambda state, batches: gradients(phase.objective, state, jax.tree.map(lambda x: x[0], batches)))
    return sharding.to_host(mesh, compute(state, batches)[:2])


if __name__ == "__main__":
    out, shard_parameters, *cluster = sys.argv[1:]
    hosts.start(
        Runtime(coordinator=f"127.0.0.1:{cluster[0]}", hosts=2, host_index=int(cluster[1])) if cluster else Runtime()
    )
    learners = stand_in_learners(preset("smoke"))
    results = {name: first_gradients(learner, shard_parameters == "True") for name, learner in learners.items()}
    if hosts.is_leader():
        leaves = {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(results)}
        np.savez(Path(out), devices=jax.device_count(), **leaves)
