import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

from innerspeech.agents.optimizer import make_optimizer, schedule_of
from innerspeech.agents.update import update
from innerspeech.benchmarks.sizing import product_flops, stand_in_learners
from innerspeech.experiments.cli import main
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.words.opening import open_agent

pytestmark = pytest.mark.usefixtures("unoptimised")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_workers(out, devices, shard_parameters=False, hosts=1):
    clusters = [[]] if hosts == 1 else [[port, index] for port in [free_port()] for index in range(hosts)]
    workers = [
        subprocess.Popen(
            list(map(str, [sys.executable, Path(__file__).with_name("worker.py"), out, shard_parameters, *cluster])),
            env={
                **os.environ,
                "JAX_PLATFORMS": "cpu",
                "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
                "JAX_NUM_CPU_DEVICES": str(devices // hosts),
                # XLA has one thread for each device, and hangs if a device waits in two collectives at once.
                "PJRT_NPROC": "64",
            },
        )
        for cluster in clusters
    ]
    try:
        assert [worker.wait(600) for worker in workers] == [0] * hosts
    finally:
        for worker in workers:
            worker.kill()
    results = dict(np.load(out))
    assert results.pop("devices") == devices
    return results


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    return run_workers(tmp_path_factory.mktemp("one") / "out.npz", 1)


@pytest.mark.parametrize(("devices", "shard_parameters", "hosts"), [(8, True, 1), (2, False, 2)])
@pytest.mark.slow
def test_losses_and_gradients_agree_however_the_work_is_split(
    on_one_device, tmp_path, devices, shard_parameters, hosts
):
    split = run_workers(tmp_path / "out.npz", devices, shard_parameters, hosts)
    assert any("caption_matching" in name for name in split) and any("unpaired" in name for name in split)
    assert split.keys() == on_one_device.keys()
    for name, expected in on_one_device.items():
        np.testing.assert_allclose(split[name], expected, atol=1e-5 + 1e-3 * np.abs(expected).max(), err_msg=name)


def test_sigterm_stops_a_host_outside_training():
    program = f"""
import signal, time
from innerspeech.experiments.runtime import hosts
hosts.start(hosts.Runtime(coordinator="127.0.0.1:{free_port()}", hosts=1, host_index=0))
signal.raise_signal(signal.SIGTERM)
time.sleep(5)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGTERM


@pytest.mark.slow
def test_two_hosts_take_up_the_checkpoint_of_one(smoke, innerspeech, tmp_path):
    """They also share the evaluation, and must come to the same scores."""
    shutil.copytree(smoke, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "agent-bc+cm").glob("*.json"):
        if path.name != "stage.json":
            path.unlink()
    cluster = ("--runtime.coordinator", f"127.0.0.1:{free_port()}", "--runtime.hosts", 2, "--runtime.shard-parameters")
    command = ("reproduce", "--preset", "smoke", "--out", tmp_path, *cluster)
    processes = [innerspeech.start(*command, "--runtime.host-index", index) for index in range(2)]
    outputs = [process.communicate(timeout=600) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert open_agent(tmp_path / "agent-bc+cm").origin.condition == "bc+cm"
    assert (
        json.loads((tmp_path / "results.json").read_text())["rows"]
        == json.loads((smoke / "results.json").read_text())["rows"]
    )


@pytest.mark.parametrize("name", ["captioner", "agent"])
def test_the_paper_update_lowers_for_cuda_and_tpu_in_bfloat16(name):
    learner = stand_in_learners(config := preset("paper"))[name]
    _, objective, batch, _ = learner.phases[-1]
    shapes = (
        jax.eval_shape(learner.first_state),
        jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), batch(0)),
    )
    step = jax.jit(partial(update, objective, make_optimizer(schedule_of(learner.optimizer))))
    exported = jax.export.export(step, platforms=["cuda", "tpu"])(*shapes)
    width = config.agent.network.vision_width
    products = [line for line in exported.mlir_module().splitlines() if "stablehlo.dot_general" in line]
    wide = [line for line in products if re.search(rf"\(tensor<\d{{5,}}x{width}x", line)]  # over all cells
    assert wide and not any(re.search(r"\(tensor<[\dx]+f32>", line) for line in wide)
    state, metrics = exported.out_tree.unflatten(exported.out_avals)
    assert {leaf.dtype for leaf in jax.tree.leaves((state.params, metrics))} == {np.dtype("float32")}


@pytest.mark.slow
def test_the_paper_networks_learn_at_small_size():
    config = preset("paper")
    small = {"vision_width": 16, "vision_blocks": 1, "word_width": 8, "decoder_width": 16, "core_width": 16}
    network = replace(config.agent.network, **small, memory_width=16, fusion_width=16, fusion_layers=1, fusion_heads=2)
    network = replace(network, actions_per_observation=2, word_dropout=0.0)  # its one word must be heard
    optimizer = replace(config.agent.optimizer, updates=250, learning_rate=0.01)
    config = replace(
        config,
        demonstrations=replace(config.demonstrations, width=16, height=8),
        agent=replace(config.agent, network=network, optimizer=optimizer, lanes=8, unroll=2),
    )
    learner = stand_in_learners(config)["agent"]
    _, objective, batches, _ = learner.phases[0]

    def batch(step):
        """The right moves, one for each action of a chunk, need both the frame and the instruction."""
        rng, blank = np.random.default_rng(step), batches(0)
        bright, word = rng.integers(2, size=(2, 8, 2))  # which half of the frame is lit, and what is said
        is_lit = np.arange(16)[:, None] // 8 == bright[..., None, None, None]
        image = (rng.integers(60, size=blank.image.shape) + 150 * is_lit).astype(np.uint8)
        text, movement = np.zeros_like(blank.text), np.zeros_like(blank.movement)
        text[..., 0], text[..., 1] = 3 + word, 1
        movement[..., 0, 0], movement[..., 1, 0] = bright + word, 2 * word
        return blank._replace(image=image, text=text, movement=movement)

    step, state = (
        jax.jit(partial(update, objective, make_optimizer(schedule_of(optimizer)))),
        jax.jit(learner.first_state)(),
    )
    losses = []
    for index in range(optimizer.updates):
        state, metrics = step(state, batch(index))
        losses.append(metrics["movement"])
    assert np.mean(losses[-25:]) < 0.25  # with either input alone, the best is (log 2) / 2


def test_a_dry_run_shrinks_with_devices_and_sharding(capsys):
    def agent_size(*options):
        assert main(["reproduce", "--preset", "smoke", "--dry-run", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)["agent"]

    one, many = agent_size("--devices", "1"), agent_size("--devices", "8", "--runtime.shard-parameters")
    assert one["gradient_bytes"] == 4 * one["parameters"] == 4 * many["parameters"]
    assert many["activation_bytes"] == one["activation_bytes"] // 8
    assert many["state_bytes"] < one["state_bytes"] / 2


def test_flops_count_each_turn_of_a_loop():
    def program(x, image, kernel):
        x = jax.lax.scan(lambda x, _: (x @ np.ones((3, 3)), None), x, length=5)[0]
        return x, jax.lax.conv(image, kernel, (1, 1), "VALID")

    jaxpr = jax.make_jaxpr(program)(np.ones((7, 3)), np.ones((1, 2, 6, 6)), np.ones((4, 2, 3, 3)))
    assert product_flops(jaxpr) == 5 * 2 * 7 * 3 * 3 + 2 * (4 * 4 * 4) * (2 * 3 * 3)
