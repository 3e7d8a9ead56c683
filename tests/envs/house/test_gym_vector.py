import dm_env
import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from innerspeech.data.errors import InputError
from innerspeech.envs import make
from innerspeech.envs.house.gym_vector import GymVectorEnvironment
from innerspeech.experiments import load_agent

ASK, LANES = "innerspeech.envs:innerspeech/AskColor-v0", 3


def assert_alike(ours, theirs):
    """A batch may round differently, which moves an edge by a pixel."""
    assert (ours[0]["image"] != theirs[0]["image"]).mean() < 0.002
    np.testing.assert_equal((ours[0]["text"], *ours[1:]), (theirs[0]["text"], *theirs[1:]))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("options", [{"split": "training", "object": "duck"}, {"max_episode_steps": 5}])
def test_it_plays_what_a_sync_vector_plays(options):
    native, sync = (gymnasium.make_vec(ASK, LANES, mode, render_mode="rgb_array", **options) for mode in (None, "sync"))
    assert isinstance(native, GymVectorEnvironment) and native.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    assert_alike(native.reset(seed=7), sync.reset(seed=7))
    native.action_space.seed(0)
    rng, endings = np.random.default_rng(0), set()
    for step in range(500):
        # The first lane is silent, and so runs out of time.
        texts = ("", *rng.choice(["", "red", "blue", "green"], LANES - 1, p=[0.91, 0.03, 0.03, 0.03]).tolist())
        actions = native.action_space.sample() | {"text": texts}
        result = native.step(actions)
        assert_alike(result, sync.step(actions))
        assert result[0] in native.observation_space
        endings |= set(zip(*result[1:4], strict=True))
        if step == 300:
            some = [{"reset_mask": np.array([False, True, True])} for _ in range(2)]
            assert_alike(
                native.reset(seed=[1, 2, None], options=some[0]), sync.reset(seed=[1, 2, None], options=some[1])
            )
    assert endings >= {(0, False, False), (0, True, False), (0, False, True)}
    np.testing.assert_array_equal(native.render(), result[0]["image"])
    assert_alike(native.reset(), sync.reset())


def test_unseeded_lanes_and_copies_differ_and_a_stated_seed_gives_the_episodes_of_make():
    images = [image for _ in range(2) for image in gymnasium.make_vec(ASK, LANES).reset()[0]["image"]]
    assert len({image.tobytes() for image in images}) == 2 * LANES
    seen = gymnasium.make_vec(ASK, LANES, seed=4).reset()[0]
    expected = make("ask_color", seed=6).reset().observation
    assert_alike([{name: part[2] for name, part in seen.items()}], [expected])


def test_an_actor_drives_it():
    envs, actor = RecordEpisodeStatistics(gymnasium.make_vec(ASK, LANES, object="duck")), load_agent("pretrained")
    observation, _ = envs.reset(seed=0)
    first, ended, total = np.ones(LANES, bool), np.zeros(LANES, bool), 0
    for _ in range(100):
        step_type = np.where(first, dm_env.StepType.FIRST, dm_env.StepType.MID)
        action = actor.act(dm_env.TimeStep(step_type, None, None, observation))
        observation, rewards, terminated, truncated, _ = envs.step(action)
        first, ended, total = ended, terminated | truncated, total + rewards.sum()
    assert total == sum(envs.return_queue) > envs.episode_count / 2 > LANES


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda envs: envs.step({"turn": 1}), "turn must be .* for each of 3 environments"),
        (lambda envs: envs.step({"move": [0, 2, 0]}), "move must be a whole number from -1 to 1"),
        (lambda envs: envs.step({"text": "red"}), "one string for each of 3"),
        (lambda envs: envs.reset(seed=[1, 2]), "list of 3"),
        (lambda envs: envs.reset(seed=-1), "from 0 up"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1, 2]}), "3 booleans"),
    ],
)
def test_bad_input_is_named(call, message):
    envs = gymnasium.make_vec(ASK, LANES)
    envs.reset()
    with pytest.raises(InputError, match=message):
        call(envs)
