"""What attention asks of cuDNN and of XLA, on stand-ins for the cards. tests/accelerator runs the kernel itself."""

import re
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from innerspeech.agents.networks.attention import attend, has_fused_kernel
from innerspeech.benchmarks.sizing import stand_in_learners
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.config.settings import changed
from innerspeech.experiments.runtime import sharding
from innerspeech.experiments.training.loop import make_dispatch, rates_of

PAPER_TOKENS = 123
CUDNN = {"fusion": "transformer", "dtype": "bfloat16", "attention": "cudnn"}


@pytest.fixture
def card(monkeypatch):
    def insert(version, capability):
        device = SimpleNamespace(client=SimpleNamespace(platform_version=version), compute_capability=capability)
        monkeypatch.setattr(jax, "local_devices", lambda: [device])
        monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91000)
        monkeypatch.setattr(cudnn, "is_cuda_compute_capability_equal", lambda wanted: wanted == capability)
        monkeypatch.setattr(cudnn, "check_compute_capability", lambda least: float(capability) >= float(least))

    return insert


def lowered_gradient(attention, sequences=2):
    x, lengths = jax.ShapeDtypeStruct((sequences, PAPER_TOKENS, 4, 64), jnp.bfloat16), np.full(sequences, 100)
    gradient = jax.jit(jax.grad(lambda x, lengths: attention(x, x, x, lengths).sum().astype(float)))
    return gradient.trace(x, lengths).lower(lowering_platforms=("cuda",)).as_text()


def kernel_batches(program):
    """For each call of the kernel, the leading sizes of its operands: one, if each sequence has its length."""
    calls = [line.rpartition(" : (")[2].partition("->")[0] for line in program.splitlines() if "@__cudnn$" in line]
    return {frozenset(map(int, re.findall(r"tensor<(\d+)x", call))) for call in calls}


@pytest.mark.parametrize("capability", ["8.0", "9.0", "10.0"])
def test_the_kernel_gets_an_odd_length_padded_and_no_more_sequences_than_it_takes(card, capability):
    card("cuda 12090", capability)
    with jax.set_mesh(sharding.all_devices()):
        program = lowered_gradient(partial(attend, fused=True), 70_000)
    assert kernel_batches(program) == {frozenset([65_535]), frozenset([4465])}


def test_with_sharded_parameters_each_device_has_its_own_sequences_and_their_lengths(card, request, on_devices):
    if (devices := jax.device_count()) == 1:
        on_devices(8, f"{__file__}::{request.node.name}")
        return
    config = changed(preset("smoke"), {"agent.network": CUDNN})
    learner, mesh = stand_in_learners(config)["agent"], sharding.all_devices()
    state, phase = jax.eval_shape(learner.first_state), learner.phases[0]
    shardings, split = sharding.state_shardings(mesh, state, True), sharding.batch_sharding(mesh)
    state = jax.tree.map(lambda x, on: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=on), state, shardings)
    batches = jax.tree.map(lambda x: jax.ShapeDtypeStruct((1, *x.shape), x.dtype, sharding=split), phase.batch(0))
    card("cuda 12090", "9.0")
    dispatch = make_dispatch(phase.objective, phase.until, shardings)
    found = kernel_batches(
        dispatch.trace(state, batches, 1, rates_of(learner, 0)).lower(lowering_platforms=("cuda",)).as_text()
    )
    assert frozenset([config.agent.lanes * config.agent.unroll // devices]) in found
    assert {len(sizes) for sizes in found} == {1}


@pytest.mark.parametrize("fused", [False, True], ids=["by default", "in acting"])
def test_any_card_can_run_what_is_not_fused(card, fused):
    card("cuda 12090", "9.0")
    program = lowered_gradient(partial(attend, fused=fused))
    assert "cudnn" not in program and "algorithm" not in program


@pytest.mark.parametrize(
    ("version", "capability", "has"),
    [("cuda 12090", "8.0", True), ("cuda 12090", "7.5", False), ("rocm 60443", "gfx942", False)],
)
def test_which_cards_have_the_kernel(card, version, capability, has):
    card(version, capability)
    assert has_fused_kernel() == has


@pytest.mark.parametrize(
    ("change", "message"),
    [({"dtype": "float32"}, "in bfloat16"), ({"fusion-width": 24}, "multiple of 8"), ({}, "NVIDIA card")],
)
def test_the_kernel_is_refused_before_any_work_where_it_cannot_run(card, refusal, tmp_path, change, message):
    card("cuda 12090", "7.5")
    flags = [word for name, value in (CUDNN | change).items() for word in (f"--agent.network.{name}", value)]
    assert message in refusal("reproduce", "--preset", "smoke", "--out", tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("queries", [11, 7])
def test_padding_for_the_kernel_or_dropping_the_last_queries_changes_nothing(monkeypatch, queries):
    x, lengths = jax.random.normal(jax.random.key(0), (2, 11, 2, 8), jnp.bfloat16), np.array([6, 11])
    plain, real = attend(x, x, x, lengths), jax.nn.dot_product_attention
    monkeypatch.setattr(jax.nn, "dot_product_attention", lambda *parts, implementation, **more: real(*parts, **more))
    with jax.set_mesh(sharding.all_devices()):
        fused = jax.jit(partial(attend, fused=True))(x[:, :queries], x, x, lengths)
    np.testing.assert_allclose(np.float32(fused), np.float32(plain[:, :queries]), atol=0.04)
