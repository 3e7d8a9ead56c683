import dm_env
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from minigrid.wrappers import RGBImgObsWrapper

from innerspeech.data.errors import InputError
from innerspeech.data.spaces import action_fields, nested_action
from innerspeech.envs import make, make_gymnasium
from innerspeech.envs.examiner import Trial
from innerspeech.experiments import evaluate, load_agent
from innerspeech.experiments.reports.figures import outcome_bars, score_bars
from innerspeech.experiments.scoring.rows import normalized
from innerspeech.experiments.scoring.scores import agent_rows
from innerspeech.experiments.words.opening import open_agent

LEVEL = "BabyAI-PickupDistDebug-v0"


@pytest.mark.slow
def test_dm_env_gymnasium_and_the_compiled_rollout_give_one_row(examiner):
    (expected,) = agent_rows(examiner, open_agent("pretrained"), [Trial("ask_color", ("drum",))], 8, 4)
    for env in (make("ask_color", seed=4), make_gymnasium("ask_color")):
        row = evaluate(load_agent("pretrained"), env, episodes=8, seed=4)
        for key in ("environment", "task", "episodes", "reward", "interval", "mean_steps", "params_sha256"):
            assert row[key] == expected[key]


def test_the_shipped_babyai_agent_picks_up_a_box_in_the_stock_level(cli, refusal):
    row = cli(
        "evaluate", "pretrained-babyai", "--env", LEVEL, "--object", "box", "--episodes", 60, "--seed", 7, "--json"
    )
    assert (row["environment"], row["held_out"], row["novel_captions"], row["episodes"]) == ("babyai", "box", 150, 60)
    assert row["reward"] == 1 - sum(row["failures"].values()) / 60 >= 0.85
    assert "This agent's actions are" in refusal("evaluate", "pretrained", "--env", LEVEL)
    assert "cannot make Absent-v0" in refusal("evaluate", "pretrained", "--env", "Absent-v0")
    assert "no word 'drum'" in refusal("evaluate", "pretrained-babyai", "--object", "drum")


class Counting(gymnasium.Env):
    """Its nth episode has one step, with the reward n."""

    action_space, count = spaces.Discrete(7), 0

    def reset(self, *, seed=None, options=None):
        return {"camera": {"rgb": np.zeros((56, 56, 3), np.uint8)}, "goal": "pick up the box"}, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.count += 1
        return self.reset()[0], self.count, True, False, {}


def test_rewards_that_are_no_rate_get_student_s_interval():
    row = evaluate("pretrained-babyai", Counting(), episodes=3)
    half = 4.3027 / np.sqrt(3)  # t at 97.5% with two degrees of freedom, and a standard deviation of 1
    assert (row["reward"], row["interval"]) == (2, pytest.approx([2 - half, 2 + half], abs=1e-3))


def test_each_lane_of_a_batch_acts_as_it_would_alone():
    images = np.random.default_rng(0).integers(256, size=(6, 2, 56, 56, 3), dtype=np.uint8)
    texts, batched, alone = ("pick up the box", "pick up a red key"), *(load_agent("pretrained-babyai") for _ in "ab")
    # The lanes begin episodes 0 and 1, and the second goes on to episode 2 at its fourth step.
    firsts = np.array([[1, 1], [0, 0], [0, 0], [0, 1], [0, 0], [0, 0]], bool)
    types = np.where(firsts, dm_env.StepType.FIRST, dm_env.StepType.MID)
    together = [
        (batched.act(dm_env.TimeStep(kinds, None, None, {"image": pair, "text": texts}))["action"], batched.attention())
        for kinds, pair in zip(types, images, strict=True)
    ]
    for lane, step in np.ndindex(2, 6):
        timestep = dm_env.TimeStep(types[step, lane], None, None, {"image": images[step, lane], "text": texts[lane]})
        assert alone.act(timestep)["action"] == together[step][0][lane]
        np.testing.assert_allclose(alone.attention(), together[step][1][lane], atol=1e-3)


class Reach(Counting):
    def __init__(self, reward, ends, **info):
        self.ending = reward, ends, not ends, info

    def step(self, action):
        return self.reset()[0], *self.ending


@pytest.mark.parametrize(
    ("env", "failures"),
    [
        (Reach(0.05, False), {"timeout": 3}),
        (Reach(-1, True, is_success=True), {"timeout": 0}),
        (Reach(0.5, True, success=False), {"failure": 3, "timeout": 0}),
        (Reach(-1, False, is_success=1.0), {"timeout": 0}),
        (Reach(-1, True), None),
        (Reach(0, True), {"failure": 3, "timeout": 0}),
    ],
)
def test_failures_follow_the_environment_and_not_the_sign_of_the_return(env, failures):
    assert evaluate("pretrained-babyai", env, episodes=3)["failures"] == failures


def test_a_reward_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="reward nan"):
        evaluate("pretrained-babyai", Reach(np.nan, True), episodes=1)


def test_costs_are_not_normalised_and_unknown_endings_are_not_drawn_as_successes():
    row = evaluate("pretrained-babyai", Reach(-4, True), episodes=2)
    row = normalized(row, [row | {"policy": "demonstrator", "reward": -2}])
    assert row["normalized"] is None and [bar.get_height() for bar in score_bars([row]).axes[0].patches] == [-4]
    assert [text.get_text() for text in outcome_bars([row]).legends[0].texts] == ["not known"]


def test_a_bonus_for_each_step_is_no_success_in_minigrid():
    env = gymnasium.wrappers.TransformReward(gymnasium.make(f"minigrid:{LEVEL}", max_episode_steps=1), lambda _: 0.25)
    row = evaluate("pretrained-babyai", env, episodes=3)
    assert row["reward"] == 0.25 and row["failures"] in (None, {"timeout": 3})


def test_the_first_person_agent_is_not_scored_from_above():
    with pytest.raises(InputError, match=r"another view.*RGBImgObsWrapper"):
        evaluate("pretrained-babyai", RGBImgObsWrapper(gymnasium.make(f"minigrid:{LEVEL}")), episodes=1)


def test_a_folder_comes_before_the_shipped_agent_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (mine := load_agent("pretrained-babyai")).save("pretrained")
    assert load_agent("pretrained").model.digest == mine.model.digest


@pytest.mark.parametrize("file", ["weights.safetensors", "captioner.json", "stage.json"])
def test_saving_replaces_nothing(tmp_path, file):
    (tmp_path / file).write_text("mine")
    with pytest.raises(InputError, match="already"):
        load_agent("pretrained-babyai").save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_long_instruction_is_heard_whole_or_refused():
    actor, image = load_agent("pretrained-babyai"), np.random.default_rng(0).integers(256, size=(56, 56, 3))
    maps = []
    for last in ("key", "ball"):
        actor.act(dm_env.restart({"image": image, "text": f"pick up pick up pick up the {last}"}))
        maps.append(actor.last_heat())
    assert not np.array_equal(*maps)
    with pytest.raises(InputError, match="64 words"):
        actor.act(dm_env.restart({"image": image, "text": "up " * 64}))


def test_an_unknown_word_is_named_once():
    actor, image = load_agent("pretrained-babyai"), np.zeros((56, 56, 3), np.uint8)
    with pytest.warns(UserWarning) as caught:
        for text in ("kindly pick up the ball", "pick up the key, kindly"):
            actor.act(dm_env.restart({"image": image, "text": text}))
    assert [str(warning.message).split(" in ")[0] for warning in caught] == [
        "The agent does not know 'kindly'",
    ]


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        ({"image": np.zeros((7, 7, 3)), "text": ""}, "sees 56×56"),
        ({"image": np.full((56, 56, 3), 0.5), "text": ""}, "from 0 to 255"),
        ({"image": np.full((56, 56, 3), -1.0), "text": ""}, "from -1 to -1"),
        ({"image": np.full((56, 56, 3), 2.2), "text": ""}, "whole-numbered"),
        ({"image": np.full((56, 56, 3), 200, np.uint16), "text": ""}, "uint16"),
        ({"image": np.full((56, 56, 3), np.nan), "text": ""}, "from nan"),
        ({"image": np.zeros((56, 56, 3)), "a": "", "b": ""}, "the text under 'text'"),
        ({"image": np.zeros((3, 56, 56, 3)), "text": ["a", "a"]}, "3 images needs as many"),
    ],
)
def test_an_unfit_observation_is_explained(observation, cause):
    with pytest.raises(InputError, match=cause):
        load_agent("pretrained-babyai").act(dm_env.restart(observation))


def test_a_flat_action_fills_any_nesting_of_spaces():
    arm = spaces.Tuple([spaces.Box(-1, 1, (2,)), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3], start=[1, 1])])
    space = spaces.Dict(arm=arm, gear=spaces.Discrete(2, start=3), say=spaces.Text(5))
    flat = {field.name: field.high for field in action_fields(space)[0]} | {"arm.0.0": -0.5, "text": "hi"}
    action = nested_action(space, flat)
    assert space.contains(action)
    np.testing.assert_equal(action, {"arm": ([-0.5, 1], [1, 1], [2, 3]), "gear": 4, "say": "hi"})


class Lasting(gymnasium.Env):
    """An episode takes `steps` steps, each with a cost of 1. Every second one is about the box, and succeeds."""

    action_space = spaces.Discrete(7)
    observation_space = spaces.Dict(image=spaces.Box(0, 255, (56, 56, 3), np.uint8), text=spaces.Text(9))

    def __init__(self, steps):
        self.steps, self.count = steps, 0

    def reset(self, *, seed=None, options=None):
        self.left, self.count = self.steps, self.count + 1
        self.seen = {"image": np.zeros((56, 56, 3), np.uint8), "text": ["box", "key"][self.count % 2]}
        return self.seen, {}

    def step(self, action):
        self.left -= 1
        return self.seen, -1.0, not self.left, False, {"is_success": self.seen["text"] == "box"}


@pytest.mark.parametrize("mode", [*gymnasium.vector.AutoresetMode, "copies"])
@pytest.mark.parametrize(("naming", "failures"), [(None, {"failure": 4, "timeout": 0}), ("box", {"timeout": 0})])
def test_many_copies_play_an_even_share_however_they_reset(mode, naming, failures):
    makers = [lambda: Lasting(1), lambda: Lasting(5)]
    env = (
        [make() for make in makers] if mode == "copies" else gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    )
    row = evaluate("pretrained-babyai", env, episodes=8, naming=naming)
    assert (row["reward"], row["mean_steps"], row["failures"]) == (-3, 3, failures)
