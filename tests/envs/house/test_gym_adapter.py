import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from innerspeech.data.errors import InputError
from innerspeech.envs import make, make_gymnasium


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["Lift", "AskColor"])
def test_registered_environments_pass_the_checker(name):
    check_env(gymnasium.make(f"innerspeech.envs:innerspeech/{name}-v0").unwrapped)


def test_a_seed_gives_the_episodes_of_dm_env():
    env, reference = make_gymnasium("lift", "duck", seed=3), make("lift", "duck", seed=3)
    expected = [reference.reset().observation["image"] for _ in range(2)]
    np.testing.assert_array_equal([env.reset()[0]["image"], env.reset()[0]["image"]], expected)
    np.testing.assert_array_equal([env.reset(seed=3)[0]["image"], env.reset()[0]["image"]], expected)


def test_a_timeout_truncates_and_a_wrong_answer_terminates():
    env = make_gymnasium("ask_color")
    env.reset()
    endings = [env.step({})[1:4] for _ in range(120 * env.steps_per_second)]
    assert endings == [(0, False, False)] * (len(endings) - 1) + [(0, False, True)]
    env.reset()
    assert env.step({"text": "no idea"})[1:] == (0, True, False, {"outcome": "wrong_words"})


def test_an_unknown_task_is_named():
    with pytest.raises(InputError, match="no task 'juggle'"):
        make_gymnasium("juggle")
