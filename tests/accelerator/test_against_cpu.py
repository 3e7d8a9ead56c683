"""The default device against the CPU. On a CPU this only rehearses: it compares two ways of computing.

They keep the precision of a real run, in which a GPU's products have ten bits of mantissa.
"""

from contextlib import ExitStack
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from innerspeech.agents.networks.attention import attend, has_fused_kernel
from innerspeech.agents.update import gradients
from innerspeech.benchmarks.sizing import stand_in_learners
from innerspeech.benchmarks.updates import training_host_waits
from innerspeech.data.records import from_records
from innerspeech.envs.examiner import Trial
from innerspeech.envs.house.playing import house_player
from innerspeech.envs.house.scripted import RecordedDemonstrator
from innerspeech.envs.house.trials import beginning, queue_of
from innerspeech.envs.house.types import Action, State
from innerspeech.envs.types import SUCCESS
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.config.schema import Runtime

CPU = jax.devices("cpu")[0]


@pytest.mark.parametrize(("name", "samples"), [("captioner", False), ("captioner", True), ("agent", False)])
def test_losses_and_gradients(name, samples):
    """Rounding may change what the captioner's last phase samples, so there they only have to be finite."""
    learner = stand_in_learners(preset("smoke"))[name]
    phase, rng = learner.phases[-1 if samples else 0], np.random.default_rng(0)
    batch = jax.tree.map(
        lambda field: rng.integers(256, size=field.shape, dtype=np.uint8) if field.dtype == np.uint8 else field,
        phase.batch(0),
    )
    compute = jax.jit(lambda state, batch: gradients(phase.objective, state, batch)[:2])
    with jax.default_device(CPU):
        state = jax.device_get(jax.jit(learner.first_state)())
        expected = jax.device_get(compute(state, batch))
    found = jax.device_get(compute(state, batch))
    for (path, ours), theirs in zip(jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True):
        assert np.isfinite(ours).all()
        assert samples or np.linalg.norm(ours - theirs) < 1e-3 + 0.05 * np.linalg.norm(theirs), path


@pytest.mark.parametrize("fused", [False, True])
def test_attention_in_bfloat16_at_the_length_of_the_paper_preset(fused):
    if fused and not has_fused_kernel():
        pytest.skip("cuDNN's kernel needs an NVIDIA card from Ampere on")

    def values_and_gradients(dtype, *parts):
        values, backward = jax.vjp(lambda *parts: attend(*(x.astype(dtype) for x in parts), lengths, fused), *parts)
        return values.astype(float), backward(values)

    parts, lengths = (
        np.random.default_rng(0).normal(size=(3, 4, 123, 4, 64)).astype(np.float32),
        np.array([109, 123] * 2),
    )
    with jax.default_device(CPU):
        expected = jax.device_get(values_and_gradients(jnp.float32, *parts))
    with jax.set_mesh(jax.sharding.Mesh(jax.devices()[:1], "data")):
        found = jax.device_get(jax.jit(partial(values_and_gradients, jnp.bfloat16))(*parts))
    chex.assert_trees_all_close(found, expected, atol=0.05)


def test_episodes_replay_on_the_cpu(world):
    """Each step starts from the recorded state, since rounding may set whole episodes apart."""
    player = house_player(world, RecordedDemonstrator(world, 0.1), beginning(world), lanes_per_device=16)
    queue = queue_of(world, [Trial("lift", ("drum",)), Trial("ask_color", ("drum",))], 20, seed=5)
    list(player.play(queue))  # Compiling fetches constants, which the guard would refuse.
    with jax.transfer_guard_device_to_host("disallow"):
        episodes = sorted(player.play(queue), key=lambda episode: episode.number)
    assert np.mean([episode.outcome == SUCCESS for episode in episodes]) > 0.9

    with jax.default_device(CPU):
        first, _ = jax.device_get(jax.jit(jax.vmap(beginning(world)))(queue))
        steps = np.concatenate([episode.steps for episode in episodes])
        states, actions = from_records(State, steps["state"]), from_records(Action, steps["executed"])
        seen, _ = jax.device_get(jax.jit(jax.vmap(world.observe))(states))
        _, outcomes = jax.device_get(jax.jit(jax.vmap(world.step))(states, actions))
    starts = np.cumsum([0] + [len(episode.steps) for episode in episodes[:-1]])
    chex.assert_trees_all_close(jax.tree.map(lambda field: field[starts], states), first, atol=1e-3)
    np.testing.assert_array_equal(outcomes, steps["outcome"])
    assert (np.abs(seen.image.astype(int) - steps["observation"]["image"]) > 2).mean() < 1e-3  # a few edge pixels


def test_training_fetches_only_what_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("innerspeech.experiments.training.loop.Checkpoints.save", lambda *_: None)  # once a minute
    with ExitStack() as guards:

        def guard(stage, row):
            """From the end of the first dispatch, which compiles, until the last has run."""
            guards.close()
            if row["step"] < 1000:
                guards.enter_context(jax.transfer_guard_device_to_host("disallow"))

        assert training_host_waits(Runtime(on_metrics=guard), tmp_path) < 50
