from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from innerspeech.agents import actor
from innerspeech.agents.agent_objective import disturbed
from innerspeech.agents.config import NetworkConfig
from innerspeech.agents.networks.agent import Agent
from innerspeech.agents.networks.flow import Chunking
from innerspeech.data.batches import AgentBatch
from innerspeech.data.vocabulary import END

pytestmark = pytest.mark.usefixtures("unoptimised")

TINY = partial(NetworkConfig, "patch", 4, 1, 4, 4, core_width=4, memory_width=4, keypoints=1)
IMAGE, TEXT = np.zeros((50, 8, 8, 3), np.uint8), np.int32([[3, END]] * 50)


def test_it_speaks_unless_silence_is_the_likeliest():
    chances = np.float32([[1e-9, 0.01, 1e-9, 0.55, 0.44], [1e-9, 0.9, 1e-9, 0.1, 1e-9]])
    bound = SimpleNamespace(
        speech_logits=lambda *_: jax.numpy.log(chances)[:, None], speak=lambda *_: np.int32([[3, END]] * 2)
    )
    agent, percept = SimpleNamespace(bind=lambda _: bound), SimpleNamespace(thought=chances)
    assert actor._answer(agent, None, percept, 2)[:, 0].tolist() == [3, END]


def started(agent):
    params = jax.jit(agent.init)(jax.random.key(0), IMAGE[0], TEXT[0])["params"]
    return params, jax.vmap(partial(actor.start_episode, agent))(jax.random.split(jax.random.key(0), 50))


def test_an_idle_agent_stays_idle_however_long_nothing_changes():
    params, state = started(agent := Agent(TINY(), 4, (2,)))
    params["movement_head"]["bias"] = np.float32([8, 0])
    act = jax.jit(partial(actor.act, agent, params, speech_length=2, temperature=0.5))
    for _ in range(20):
        state, decision = act(state, IMAGE, TEXT)
        assert not decision.movement.any()


def test_a_chunk_is_planned_from_the_state_at_its_start_and_half_of_it_is_played():
    """An untrained denoiser gives the mean chunk."""
    chunking = Chunking((0,), gains=((2.0,),), mean=((1, 2, 3, 4),), deviation=((1,) * 4,), ranges=((0, 61.5),))
    agent = Agent(TINY(actions_per_observation=2), 4, (), chunking=chunking, state_spans=((0, 30),))
    params, state = started(agent)
    act, made = jax.jit(partial(actor.act, agent, params, speech_length=2, temperature=0.5)), []
    for joint in (10, 20, 30, 40):
        state, decision = act(state, IMAGE, TEXT, sensed=np.full((50, 1), joint, np.float32))
        made.append(decision.movement[0, 0])
    np.testing.assert_allclose(made, [21, 22, 61, 61.5], atol=1e-4)


def test_training_disturbs_only_the_joints_that_actions_are_targets_for():
    def moved(gains, deviation=9.0):
        chunking = Chunking((0,), gains=(gains,), mean=((0, 0),), deviation=((deviation, 9.0),), ranges=((0, 60),))
        agent = Agent(TINY(), 4, (), chunking=chunking, state_spans=((0, 30), (0, 30)))
        batch = AgentBatch(**dict.fromkeys(AgentBatch._fields))._replace(state=np.ones((100, 40, 2), np.float32))
        return (disturbed(agent, jax.random.key(0), batch, 0.1).state - 1).std(axis=(0, 1))

    np.testing.assert_allclose(moved((0.0, 2.0)), [0, 3], rtol=0.05)
    np.testing.assert_allclose(moved((0.0, 2.0), 0.01), [0, 0.02], rtol=0.05)  # a target that hugs its joint
    np.testing.assert_array_equal(moved((0.0, 0.0)), [0, 0])
