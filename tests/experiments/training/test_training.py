"""The training loop, on a noisy regression that compiles in a moment."""

import gc
import logging
import os
import resource
import shutil
import signal

import chex
import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest

from innerspeech.agents.config import OptimizerConfig
from innerspeech.agents.update import Objective
from innerspeech.data.errors import InputError
from innerspeech.experiments.config.schema import Runtime
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.training.loop import Learner, Phase, Validation, train

EAGER = Runtime(updates_per_dispatch=4, checkpoint_seconds=0)
UPDATES = 22


def regression(params, carry, batch, key):
    noisy = batch + 0.1 * jax.random.normal(key, batch.shape) + 0.01 * carry
    return {
        "fit": jnp.mean((noisy @ params["kernel"] - batch) ** 2),
        "size": jnp.sqrt(batch[0, 0]),
    }, batch.mean()


def learner(on_batch=lambda step, batch: None, losses=regression):
    def batch(step):
        values = np.random.default_rng(step).uniform(size=(8, 64)).astype(np.float32)
        on_batch(step, values)
        return values

    phase = Phase(UPDATES, Objective(losses, {"fit": 1.0, "size": 0.5}), batch)
    return Learner(
        lambda key: ({"kernel": jax.random.normal(key, (64, 64))}, jnp.float32(0)),
        [phase],
        OptimizerConfig(UPDATES, 0.1),
        0,
    )


def saved(folder):
    return sorted(int(path.name) for path in (folder / "checkpoints").iterdir() if path.name.isdigit())


@pytest.fixture(scope="module")
def finish(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    params = train(learner(), folder, EAGER)

    def assert_resumes_to_the_same_end(other):
        chex.assert_trees_all_equal(train(learner(), other, EAGER), params)
        assert read_curves(other) == read_curves(folder)

    return assert_resumes_to_the_same_end


def stop_early(folder, number=signal.SIGTERM, runtime=EAGER):
    with pytest.raises(SystemExit) as stop:
        train(learner(lambda step, _: step == 12 and os.kill(os.getpid(), number)), folder, runtime)
    return stop.value.code


def test_the_update_is_traced_once_and_the_loss_falls(tmp_path):
    train(learner(losses=chex.assert_max_traces(regression, n=1)), tmp_path, EAGER)
    curves = read_curves(tmp_path)
    assert [row["step"] for row in curves] == [4, 8, 12, 16, 20, 22]
    assert curves[-1]["fit"] < curves[0]["fit"]
    assert curves[0]["total"] == pytest.approx(curves[0]["fit"] + 0.5 * curves[0]["size"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_first(tmp_path, finish, number):
    assert stop_early(tmp_path, number, Runtime(updates_per_dispatch=4)) == 128 + number
    assert saved(tmp_path) in ([12], [16])
    finish(tmp_path)


@pytest.mark.parametrize("name", ["lr[1]", "a**b?", "link/../x"])
def test_a_folder_s_name_is_no_pattern(tmp_path, finish, name):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/er")
    train(learner(), tmp_path / name, EAGER)
    shutil.rmtree(tmp_path / name / f"checkpoints/{UPDATES}")
    finish(tmp_path / name)


def test_a_truncated_checkpoint_is_named_and_the_one_before_still_serves(tmp_path, finish):
    stop_early(tmp_path)
    before, last = saved(tmp_path)
    damaged = tmp_path / "checkpoints" / str(last)
    largest = max((path for path in damaged.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    os.truncate(largest, 100)
    with pytest.raises(InputError, match=f"{last} could not be restored.*is damaged, delete.*from step {before}"):
        train(learner(), tmp_path, EAGER)
    damaged.rename(tmp_path / "set-aside")
    finish(tmp_path)


def test_a_non_finite_loss_is_named_and_never_saved(tmp_path, finish):
    with pytest.raises(InputError, match='"size" is nan at update 11'):
        train(learner(lambda step, batch: step == 10 and batch.fill(-1)), tmp_path, EAGER)
    assert saved(tmp_path) == [4, 8]
    finish(tmp_path)


def test_a_disk_that_takes_no_more_keeps_the_last_checkpoint(tmp_path, finish, caplog):
    stop_early(tmp_path)
    kept, limits = saved(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(step, batch):
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))

    try:
        with pytest.raises(OSError, match="checkpoints"):
            train(learner(fill_the_disk), tmp_path, EAGER)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved(tmp_path) == kept
    gc.collect()
    logging.getLogger("absl").error("somebody else's")
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == ["somebody else's"]
    finish(tmp_path)


def test_validation_keeps_the_best_weights_across_a_resumption(tmp_path):
    seen = []

    def score(params):
        seen.append(params)
        return -abs(len(seen) - 2)

    def validated(*arguments):
        return learner(*arguments)._replace(validation=Validation(5, score))

    with pytest.raises(InputError):
        train(validated(lambda step, batch: step == 17 and batch.fill(-1)), tmp_path, EAGER)
    chex.assert_trees_all_equal(train(validated(), tmp_path, EAGER), seen[1])
    assert [row["step"] for row in read_curves(tmp_path) if "validation" in row] == [8, 12, 16, 20, 22]


def test_a_restore_that_fails_for_another_reason_names_it_and_loses_nothing(tmp_path, finish, monkeypatch):
    stop_early(tmp_path)

    def run_out_of_memory(*arguments, **options):
        raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"Out of memory.*Mend that cause"):
        patch.setattr(ocp.CheckpointManager, "restore", run_out_of_memory)
        train(learner(), tmp_path, EAGER)
    finish(tmp_path)


def spiking(from_step, to_step, factor):
    return learner(lambda step, batch: from_step <= step < to_step and batch.__imul__(factor))


def test_a_loss_that_ends_far_above_its_start_is_refused_after_a_resumption_too(tmp_path):
    for _ in range(2):
        with pytest.raises(InputError, match=r"diverged: the loss rose from .* by update 22"):
            train(spiking(20, UPDATES, 10), tmp_path, EAGER)
    assert saved(tmp_path) == [16, 20]


def test_a_passing_spike_is_no_divergence_and_a_runaway_stops_at_once(tmp_path):
    train(spiking(8, 12, 10), tmp_path / "spike", EAGER)
    with pytest.raises(InputError, match="by update 12"):
        train(spiking(8, 12, 1000), tmp_path / "runaway", EAGER)


def test_blank_lines_in_a_curve_are_skipped_and_others_named(tmp_path, finish):
    stop_early(tmp_path)
    path = tmp_path / "metrics.jsonl"
    path.write_text(path.read_text().replace("\n", "\r\n\n") + '{"format": 1, "st')
    finish(tmp_path)
    path.write_text("notes\n" + path.read_text())
    with pytest.raises(InputError, match=r"metrics.jsonl:1: .* Delete that line"):
        read_curves(tmp_path)
