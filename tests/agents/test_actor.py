from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from innerspeech.agents import actor
from innerspeech.agents.config import ActingConfig, NetworkConfig
from innerspeech.agents.networks.agent import Agent
from innerspeech.data.vocabulary import END

pytestmark = pytest.mark.usefixtures("unoptimised")


def test_a_guess_is_held_back_however_likely_speech_is():
    chances = np.float32([[1e-9, 0.01, 1e-9, 0.55, 0.44], [1e-9, 0.45, 1e-9, 0.54, 0.01], [1e-9, 0.9, 1e-9, 0.1, 1e-9]])
    bound = SimpleNamespace(
        speech_logits=lambda *_: jax.numpy.log(chances)[:, None], speak=lambda *_: np.int32([[3, END]] * 3)
    )
    agent, percept = SimpleNamespace(bind=lambda _: bound), SimpleNamespace(thought=chances)
    said = [actor._answer(agent, None, percept, 2, wary)[:, 0].tolist() for wary in (True, False)]
    assert said == [[END, 3, END], [3, 3, END]]


@pytest.mark.parametrize("wary", [True, False])
def test_a_wary_agent_does_not_repeat_for_ever_a_move_that_changes_nothing(wary):
    agent = Agent(NetworkConfig("patch", 4, 1, 4, 4, fusion_width=4, core_width=4), 4, (2,))
    image, text = np.zeros((50, 8, 8, 3), np.uint8), np.int32([[3, END]] * 50)
    params = jax.jit(agent.init)(jax.random.key(0), image[0], text[0])["params"]
    params["movement_head"]["bias"] = np.float32([6, 0])
    act = jax.jit(partial(actor.act, agent, params, speech_length=2, rules=ActingConfig(wary=wary)))
    state = jax.vmap(partial(actor.start_episode, agent))(jax.random.split(jax.random.key(0), 50))
    for _ in range(20):
        state, decision = act(state, image, text)
    assert decision.movement.any() == wary
    assert not act(state, image + 1, text)[1].movement.any()
