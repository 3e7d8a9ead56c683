from functools import partial

import jax
import numpy as np
import pytest

from innerspeech.agents.config import NetworkConfig
from innerspeech.agents.networks.agent import Agent
from innerspeech.agents.reward_objective import Tries, discounted_returns, episode_loss
from innerspeech.data.vocabulary import END, PAD
from innerspeech.experiments.adapting.finetuning import play
from innerspeech.experiments.config.schema import FinetuneConfig
from innerspeech.experiments.training.curves import read_curves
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
    gradient = jax.jit(jax.grad(lambda params: loss(params, tries=tries, returns=returns[None])))(params)
    # Only the better try is fitted. Its three steps all chose 0, under a policy that is still uniform.
    np.testing.assert_allclose(gradient["movement_head"]["bias"], 3 * (1 / 3 - np.array([1, 0, 0])), atol=1e-4)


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
