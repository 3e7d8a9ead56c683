import jax
import jax.numpy as jnp
import numpy as np
import pytest

from innerspeech.agents.config import OptimizerConfig
from innerspeech.agents.update import Objective
from innerspeech.data.batches import Rows
from innerspeech.data.shards import write_shard
from innerspeech.data.table import Table, seal_table
from innerspeech.experiments.config.schema import Runtime
from innerspeech.experiments.runtime import sharding
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.training.feeding import resident_frames
from innerspeech.experiments.training.loop import Learner, Phase, train

FRAMES = np.random.default_rng(0).integers(256, size=(101, 4, 6, 3), dtype=np.uint8)
PLACES = np.arange(8 * 2 * 4 * 6 * 3).reshape(8, 2, 4, 6, 3) % 7  # so that a sum notices an order


@pytest.fixture
def frames(tmp_path):
    for index, rows in enumerate(np.split(FRAMES, [40])):
        write_shard(tmp_path / "frames", index, rows, packed=bool(index))
    seal_table(tmp_path / "frames", 2)
    return Table(tmp_path / "frames")


def rows_of(step):
    return np.random.default_rng(step).integers(len(FRAMES), size=(8, 2), dtype=np.int32)


@pytest.mark.parametrize("room", [0, 1], ids=["streamed", "resident"])
def test_an_update_gets_the_frames_that_its_batch_names(frames, tmp_path, room):
    def losses(params, carry, batch, key):
        return {"size": params["x"] ** 2, "sum": (batch["image"] * PLACES).sum().astype(float)}, carry

    phase = Phase(30, Objective(losses, {"size": 1.0, "sum": 1e-9}), lambda step: {"image": Rows(rows_of(step))})
    learner = Learner(lambda key: ({"x": jnp.ones(())}, None), [phase], OptimizerConfig(30), 0, frames=frames)
    train(learner, tmp_path, Runtime(updates_per_dispatch=4, device_frames_gb=room))
    sums = [(FRAMES[rows_of(step)] * PLACES).sum() for step in range(30)]
    expected = [np.mean(sums[start : start + 4]) for start in range(0, 30, 4)]
    assert [row["sum"] for row in read_curves(tmp_path)] == pytest.approx(expected, rel=1e-6)


def test_frames_stay_on_the_device_only_if_they_fit(frames):
    mesh, size = sharding.all_devices(), FRAMES.nbytes / 1e9
    assert resident_frames(mesh, frames, Runtime(device_frames_gb=0.99 * size)) is None
    kept = resident_frames(mesh, frames, Runtime(device_frames_gb=1.2 * size))
    np.testing.assert_array_equal(jax.device_get(kept)[: len(FRAMES)], FRAMES.reshape(len(FRAMES), -1))
