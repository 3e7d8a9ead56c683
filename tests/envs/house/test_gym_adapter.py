import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from innerspeech.data.errors import InputError
from innerspeech.envs import make, make_gymnasium

LIFT = "innerspeech.envs:innerspeech/Lift-v0"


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


def test_an_unknown_object_is_named_before_the_first_reset():
    with pytest.raises(InputError, match="no portable object 'piano'"):
        gymnasium.make(LIFT, object="piano")


def test_unseeded_copies_differ_and_make_gymnasium_defaults_to_seed_0():
    images = gymnasium.make_vec(LIFT, 3, "sync").reset()[0]["image"]
    assert len({image.tobytes() for image in images}) == 3
    assert data_equivalence(make_gymnasium("lift").reset()[0], make("lift").reset().observation, exact=True)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_episode_plays_on_alike_and_apart(clone):
    env = gymnasium.make(LIFT, split="training")
    env.reset()
    env.step({"move": 1})
    twin = clone(env)
    played = [(each.step({"turn": 2}), each.reset()) for each in (env, twin)]
    assert data_equivalence(*played, exact=True)


ASYNC = f"""
import gymnasium
import pytest
from gymnasium.utils.env_checker import data_equivalence

def play(mode, **options):
    envs = gymnasium.make_vec({LIFT!r}, 2, mode, vector_kwargs=options)
    seen = [envs.reset(seed=3)[0]] + [envs.step(dict(STILL))[0] for _ in range(20)]
    envs.close()
    return seen

STILL = dict(move=[0, 0], turn=[1, -1], look=[0, 0], hand=[0, 0], text=("", ""))
forked, expected = play("async", context="fork"), play("sync")
assert (forked[0]["text"][0], forked[-1]["text"]) == ("", ("Lift the drum.",) * 2)
assert data_equivalence(forked, expected, exact=True)
with pytest.raises(ValueError, match="forked after JAX had started.*spawn"):
    play("async", context="fork")
assert data_equivalence(play("async", context="spawn"), expected, exact=True)
"""


@pytest.mark.slow
def test_async_plays_as_sync_does_and_refuses_a_fork_that_would_hang():
    """In a process of its own, where JAX has not started yet."""
    run = subprocess.run([sys.executable, "-c", ASYNC], capture_output=True, text=True, timeout=900, check=False)
    assert run.returncode == 0, run.stderr
