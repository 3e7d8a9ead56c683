"""A dataset's agent is shown what it was trained on, and its audit certifies only what it checked."""

import warnings
from dataclasses import replace

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minigrid.wrappers import RGBImgObsWrapper, RGBImgPartialObsWrapper

from innerspeech.data.caption_tables import read_captions_of_frames
from innerspeech.data.errors import InputError
from innerspeech.data.minari_import import MinariDataset
from innerspeech.data.observations import Observed
from innerspeech.data.selection import Selection
from innerspeech.envs.babyai.levels import for_agent
from innerspeech.experiments import evaluate
from innerspeech.experiments.adapting.imports import imported
from innerspeech.experiments.config.settings import from_json
from innerspeech.experiments.scoring.actor import Actor
from innerspeech.experiments.words.opening import open_agent
from innerspeech.legacy.imports import observed_in

LEVEL, IMAGE = "minigrid:BabyAI-PickupDistDebug-v0", spaces.Box(0, 255, (56, 56, 3), np.uint8)


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore"):
        yield


def create(texts, frames=None, more=(), **options):
    """An episode of two steps for each text."""
    seen = spaces.Dict(image=IMAGE, **dict(more))
    episodes = [
        EpisodeBuffer(
            observations={key: np.stack([space.sample()] * 3) for key, space in seen.items()}
            | {"text": [text] * 3}
            | ({} if frames is None else {"image": np.stack([frames[number]] * 3)}),
            actions=np.zeros(2, int),
            rewards=np.zeros(2),
            terminations=np.array([False, True]),
            truncations=np.zeros(2, bool),
        )
        for number, text in enumerate(texts)
    ]
    space = spaces.Dict(**seen, text=spaces.Text(900))
    minari.create_dataset_from_buffers(
        "toy-v0", episodes, observation_space=space, action_space=spaces.Discrete(7), **options
    )


def record(env):
    """As people do, from seed 0 at the first reset."""
    text = spaces.Text(99, charset="abcdefghijklmnopqrstuvwxyz ")
    env.observation_space = spaces.Dict({**env.observation_space, "mission": text})
    env = minari.DataCollector(env)
    for number in range(3):
        env.reset(seed=None if number else 0, options={"minari_autoseed": False})
        env.step(0)
    env.create_dataset("toy-v0")


def actor_of(tmp_path, image_key=None):
    """The shipped weights, with the card that the dataset would give them."""
    data, model = (
        imported(MinariDataset("toy-v0", Selection(image_key=image_key)), tmp_path),
        open_agent("pretrained-babyai"),
    )
    observed, origin = from_json(Observed, observed_in(data)), replace(model.origin, environment=None)
    replace(model, observed=observed, origin=origin).save(tmp_path / "agent")
    return Actor(open_agent(tmp_path / "agent")), data


def level(view, **options):
    return view(gymnasium.make(LEVEL, max_episode_steps=1, **options))


def first_frames(view):
    return [level(view).reset(seed=100 + seed)[0]["image"] for seed in range(8)]


@pytest.mark.parametrize("jpeg", [True, False])
def test_the_actor_sees_a_frame_as_the_dataset_stored_it(tmp_path, jpeg):
    create(["go"] * 8, frames := first_frames(RGBImgPartialObsWrapper), jpeg_encoding=jpeg)
    actor, data = actor_of(tmp_path)
    seen = actor.see({"image": frames[0], "text": "go"}).image
    assert np.array_equal(seen, data.frames.take([0])[0]) and np.array_equal(seen, frames[0]) != jpeg
    data.steps.details |= {"observed": None, "observation_keys": {"image": ["image"], "text": ["text"]}}  # format 2
    assert observed_in(data)["jpeg"] == jpeg


@pytest.mark.parametrize("view", [RGBImgPartialObsWrapper, RGBImgObsWrapper])
def test_a_level_is_drawn_in_the_view_of_a_dataset_that_names_no_environment(tmp_path, view):
    create(["go"] * 8, first_frames(view))
    observed = actor_of(tmp_path)[0].model.observed
    assert type(for_agent(gymnasium.make(LEVEL), 56, None, observed.opening).env) is view


class Mirror(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return observation | {"image": observation["image"][:, ::-1].copy()}


class Harmless(gymnasium.Wrapper):
    pass


def test_an_agent_is_scored_in_its_own_view_and_in_new_episodes(tmp_path):
    record(Harmless(level(RGBImgObsWrapper)))
    (actor, _), seeds = actor_of(tmp_path), []
    assert actor.model.observed.left_out == ("direction",)  # MiniGrid's compass needs no choice
    assert evaluate(actor, level(lambda env: env), episodes=1)["episodes"] == 1
    for other, cause in (
        (level(RGBImgPartialObsWrapper), "had the wrapper RGBImgObsWrapper"),
        (Mirror(level(RGBImgObsWrapper)), "had no wrapper Mirror"),
        (level(RGBImgObsWrapper, agent_view_size=3), "agent_view_size was None and is 3"),
    ):
        with pytest.raises(InputError, match=cause):
            evaluate(actor, other, episodes=1)
    env = Harmless(level(RGBImgObsWrapper))
    env.reset = lambda seed: seeds.append(seed) or env.env.reset(seed=seed)
    evaluate(actor, env, episodes=1)
    assert len(seeds) == 1 and seeds[0] > 10**6


def test_one_camera_never_stands_in_for_another(tmp_path):
    create(["go"], more={"wrist": IMAGE})
    actor, _ = actor_of(tmp_path, "wrist")
    for other in ("image", "front"):
        with pytest.raises(InputError, match="under 'wrist'"):
            actor.see({other: IMAGE.sample(), "text": "go"})


def test_every_camera_and_vector_is_taken_and_scaled_as_the_actor_scales_it(tmp_path):
    create(["go"] * 3, more={"wrist": spaces.Box(0, 255, (112, 140, 3), np.uint8), "joints": spaces.Box(-1, 1, (6,))})
    data = imported(MinariDataset("toy-v0", Selection(episodes=(2,))), tmp_path)
    assert (len(data), data.frames.row_shape) == (2, (56, 56 + 64, 3))
    recorded = minari.load_dataset("toy-v0")[2].observations
    np.testing.assert_array_equal(data.steps.take([0, 1])["state"], recorded["joints"][:2])
    model = replace(
        open_agent("pretrained-babyai"), observed=replace(from_json(Observed, observed_in(data)), jpeg=False)
    )
    np.testing.assert_array_equal(Actor(model).see(recorded).image[:2], data.frames.take([0, 1]))


def test_the_user_chooses_what_to_leave_out(refusal):
    create(["a box"], more={"joints": spaces.Box(-1, 1, (6,)), "depth": spaces.Box(0, 1, (8, 8, 1))})
    assert "--leave-out joints depth" in refusal("minari", "train", "toy-v0", "--leave-out", "joints")
    assert "has joint," in refusal("minari", "train", "toy-v0", "--leave-out", "joint")
    assert "audit" in refusal("minari", "train", "toy-v0", "--leave-out", "depth", "joints", "--held-out", "box")


@pytest.mark.parametrize(
    ("texts", "caption", "options", "cause"),
    [
        (["put the boxes away"], "a box", (), "names the box"),
        (["open the toolbox"], "a box", (), "'toolbox' in 'open the toolbox' may be the box"),
        (["open the toolbox"], "a ball", ("--unrelated", "toolbox"), "No caption names 'box'"),
        (["go", " ", ""], "a box", (), "2 of 3 episodes have an empty instruction"),
        (["go"], "a box", ("--novel-captions", 0), "1 captions name 'box'"),
        (["go"], "a " * 70 + "box", (), "71 words"),
        (["go " * 64], "a box", (), "64 words"),
    ],
)
def test_the_audit_stops_on_what_it_cannot_certify(tmp_path, refusal, texts, caption, options, cause):
    create(texts)
    (tmp_path / "captions.csv").write_text(f"episode,step,caption\n0,0,{caption}\n")
    assert cause in refusal("minari", "train", "toy-v0", "--captions", "captions.csv", "--held-out", "box", *options)
    assert not list(tmp_path.rglob("audit.json"))


def describe(images):
    return ["a ball"] * len(images)


def test_a_captioning_function_must_say_the_held_out_word(refusal):
    create(["go"])
    message = refusal("minari", "train", "toy-v0", "--captioner", f"{__name__}:describe", "--held-out", "box")
    assert "never says 'box'" in message


@pytest.mark.parametrize(("column", "frame"), [("episode_index", 1), ("take", 1), ("Trajectory", 7)])
def test_a_frame_beside_an_unknown_episode_column_is_refused(tmp_path, column, frame):
    create(["go"] * 4)
    data, file = imported(MinariDataset("toy-v0"), tmp_path), tmp_path / "captions.csv"
    file.write_text(f"{column},frame,caption\n3,{frame},a box\n")
    with pytest.raises(InputError, match=column.lower()):
        read_captions_of_frames(file, data)
    file.write_text("author,frame,caption\nme,7,a box\n")
    assert [caption.frame for caption in read_captions_of_frames(file, data)] == [7]
