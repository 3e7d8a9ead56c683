import copy
import pickle

import numpy as np
import pytest
from absl.testing import absltest
from dm_env import test_utils

from innerspeech.data.errors import InputError
from innerspeech.envs import Environment, make


class LiftTest(test_utils.EnvironmentTestMixin, absltest.TestCase):
    def make_object_under_test(self):
        return make("lift")

    def make_action_sequence(self):
        return (self.make_action() for _ in range(250))  # past the timeout


class AskColorTest(test_utils.EnvironmentTestMixin, absltest.TestCase):
    def make_object_under_test(self):
        return make("ask_color", "teddy bear")

    def make_action_sequence(self):
        return ({**self.make_action(), "text": text} for text in ["", "", "red"] * 4)


@pytest.mark.parametrize(
    ("task", "name", "instruction"),
    [("lift", "drum", "Lift the drum."), ("ask_color", "teddy bear", "What is the color of the teddy bear?")],
)
def test_the_instruction_comes_within_ten_seconds_and_a_timeout_truncates(task, name, instruction):
    env = make(task, name, seed=3)
    steps = [env.reset()]
    while not steps[-1].last():
        steps.append(env.step({}))
    texts = [step.observation["text"] for step in steps]
    delay = texts.index(instruction)
    assert 0 < delay <= 10 * env.steps_per_second
    assert texts == [""] * delay + [instruction] * (len(texts) - delay)
    assert len(steps) - 1 == 120 * env.steps_per_second
    assert (steps[-1].reward, steps[-1].discount) == (0, 1)
    assert set(steps[0].observation) == {"image", "text"}


def test_the_seed_fixes_the_episodes():
    def first_frames(seed):
        env = make("lift", seed=seed)
        return np.array([env.reset().observation["image"] for _ in range(2)])

    frames = first_frames(5)
    np.testing.assert_array_equal(frames, first_frames(5))
    assert (frames[0] != frames[1]).any()
    assert (frames != first_frames(6)).any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("juggle",), "no task 'juggle'"),
        (("lift", "bed"), "no portable object 'bed'"),
        (("lift", "drum", -1), "seed"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        make(*arguments)


@pytest.mark.parametrize("action", [{"move": 2}, {"turn": 0.5}, {"look": np.nan}, {"jump": 1}, {"text": 3}])
def test_bad_actions_are_named(action):
    env = make("lift")
    env.reset()
    with pytest.raises(InputError, match=next(iter(action))):
        env.step(action)


def test_copies_share_a_world_so_that_it_is_compiled_once(world):
    assert copy.deepcopy(Environment(world, "lift", "drum")).world is world
    assert pickle.loads(pickle.dumps(make("lift"))).world is make("lift").world
