from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from innerspeech.agents.config import NetworkConfig, OptimizerConfig
from innerspeech.agents.networks.agent import Agent
from innerspeech.agents.reward_objective import Tries, discounted_returns, episode_loss
from innerspeech.data.vocabulary import END, PAD
from innerspeech.experiments.adapting.finetuning import play, reward_learner
from innerspeech.experiments.config.schema import FinetuneConfig
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.training.loop import train
from innerspeech.experiments.training.models import open_agent
from innerspeech.losses import VmpoDuals


@pytest.mark.usefixtures("unoptimised")
def test_the_rewarded_try_becomes_likelier_and_steps_after_the_end_count_for_nothing():
    agent = Agent(NetworkConfig(vision_width=12, core_width=8, actions_per_observation=2), 4, (3,))
    images = np.zeros((2, 4, 8, 8, 3), np.uint8)
    params = jax.jit(agent.init)(jax.random.key(0), images[0, 0], np.array([3, END]))["params"]
    silence = np.tile([END, PAD], (2, 4, 1))
    movement = np.array([[0, 0, 0, 2], [1, 1, 1, 1]])[..., None]
    running, reward = np.array([[1, 1, 1, 0], [1, 1, 1, 1]], bool), np.array([[0, 0, 1, 1], [0, 0, 0, 0]], "f")
    tries = Tries(images, silence, movement, silence, running, reward)
    returns = discounted_returns(tries, 0.5)
    np.testing.assert_allclose(returns, [0.25, 0])

    loss = partial(episode_loss, agent, played_by=params, duals=VmpoDuals(0.0, 0.0), kl_bound=0.1)
    gradient = jax.jit(jax.grad(lambda params: loss(params, tries=tries, returns=returns[None])[0]))(params)
    # Only the better try is fitted. Its three steps all chose 0, under a policy that is still uniform.
    np.testing.assert_allclose(gradient["movement_head"]["bias"], 3 * (1 / 3 - np.array([1, 0, 0])), atol=1e-4)


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.slow
def test_the_kl_bound_holds_the_agent_near_its_player(tmp_path, monkeypatch):
    """Of two tries of one step, the first is always rewarded, so only the bound slows the policy."""
    agent = Agent(NetworkConfig(vision_width=4, word_width=2, decoder_width=2, fusion_width=4, core_width=4), 4, (3,))
    images, silence = np.full((2, 1, 8, 8, 3), 99, np.uint8), np.tile([END, PAD], (2, 1, 1))
    params = jax.jit(agent.init)(jax.random.key(0), images[0, 0], np.array([3, END]))["params"]
    tries = Tries(images, silence, np.array([[[0]], [[1]]]), silence, np.ones((2, 1), bool), np.float32([[1], [0]]))
    monkeypatch.setattr(
        "innerspeech.experiments.adapting.finetuning.play", lambda *_: jax.tree.map(jax.numpy.asarray, tries)
    )

    def divergence(bound):
        config = FinetuneConfig(optimizer=OptimizerConfig(250, 2e-4, 0.0), batch=1, tries=2, kl_bound=bound)
        train(reward_learner(SimpleNamespace(module=agent, params=params), None, config), tmp_path / str(bound))
        return np.mean([row["kl"] for row in read_curves(tmp_path / str(bound))[4:7]])

    free = divergence(1.0)
    assert divergence(float(free / 10)) < free / 5


@pytest.mark.slow
def test_practice_shares_houses_among_tries_and_never_names_a_held_out_object(world):
    model, config = open_agent("pretrained"), FinetuneConfig(tries=2, step_limit=20)
    tries = jax.device_get(jax.jit(partial(play, model, world, config))(model.params, np.arange(60), jax.random.key(0)))
    heard = {model.vocabulary.words[token] for token in np.unique(tries.text)}
    assert "drum" not in heard and {"duck", "teddy", "lift", "color"} <= heard
    np.testing.assert_array_equal(tries.image[::2, 0], tries.image[1::2, 0])
    assert (tries.movement[::2] != tries.movement[1::2]).any()
    assert 0.3 < discounted_returns(tries, 1).mean() < 1 and discounted_returns(tries, 1).max() == 1


@pytest.mark.slow
def test_finetuning_reports_before_and_after(tmp_path, cli):
    small = "--optimizer.updates 2 --batch 2 --tries 2 --step-limit 4 --evaluation.episodes 4"
    rows = cli("finetune", "--out", tmp_path, *small.split(), "--json")["rows"]
    assert [(row["cell"], row["object"]) for row in rows[::2]] == [
        (cell, name) for cell in ("before", "after") for name in ("drum", "teddy bear")
    ]
    assert rows[0]["params_sha256"] != rows[-1]["params_sha256"]
    assert {"vmpo", "reward"} <= set(read_curves(tmp_path / "agent")[-1])
