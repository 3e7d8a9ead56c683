"""Learning a word from a few boxed frames."""

import json
from pathlib import Path

import dm_env
import numpy as np
import pytest

from innerspeech.data.errors import InputError
from innerspeech.envs import make
from innerspeech.envs.keys import LESSONS
from innerspeech.experiments import load_agent
from innerspeech.experiments.house.learner.portraits import AS_SHOWN, portraits
from innerspeech.experiments.words.opening import SHIPPED, open_agent

OBJECTS = Path(__file__).parents[3] / "examples/objects"
LEARNER = "pretrained-learner"
TINY = (
    "--kinds 8 --portraits 6 --familiar-portraits 4 --kinds-per-update 4 --views-per-update 2 --optimizer.updates 25 "
    "--recognizer.finder-width 8 --recognizer.width 8 --recognizer.crop 8"
)
BLANK = np.full((48, 64, 3), 170, np.uint8)


@pytest.fixture(scope="module")
def hats(world):
    images, boxes = portraits(world, np.full(5, world.kind_index("hat"), np.int32), AS_SHOWN, LESSONS, 0)
    return images, boxes[:, 0]


def play(actor, env, rewording=lambda text: text):
    """The actions of an episode, and its reward."""
    timestep, actions = env.reset(), []
    while not timestep.last():
        observation = timestep.observation | {"text": rewording(timestep.observation["text"])}
        actions.append(actor.act(timestep._replace(observation=observation)))
        timestep = env.step(actions[-1])
    return actions, timestep.reward


def test_the_shipped_learner_is_small_and_has_learned_nothing():
    assert sum(path.stat().st_size for path in SHIPPED[LEARNER].iterdir()) < 10e6
    assert not open_agent(LEARNER).learned


@pytest.mark.slow
def test_a_word_means_what_it_was_shown_on_and_survives_saving(hats, tmp_path):
    actor = load_agent(LEARNER)
    actor.learn("Fuzzy Blicket", list(hats[0]), hats[1].tolist())
    actor.save(tmp_path)
    env, again = make("lift", "hat", split="validation"), load_agent(tmp_path)
    rewards = [play(again, env, lambda text: text.replace("hat", "fuzzy blicket"))[1] for _ in range(12)]
    assert sum(rewards) >= 8
    with pytest.raises(InputError, match="holds a model or other work already"):
        actor.save(tmp_path)


@pytest.mark.slow
def test_known_words_work_exactly_as_before(hats):
    taught = load_agent(LEARNER)
    taught.learn("blicket", *hats)
    before, after = (play(actor, make("ask_color", "hat")) for actor in (load_agent(LEARNER), taught))
    assert before == after


@pytest.mark.slow
def test_a_loose_box_round_one_image_is_enough(hats):
    actor, (image, *_), (box, *_) = load_agent(LEARNER), *hats
    actor.learn("blicket", image, np.clip(np.add(box, [-4, -4, 4, 4]), 0, [64, 48, 64, 48]))
    actor.act(dm_env.restart({"image": image, "text": "Lift the blicket."}))
    row, column = np.unravel_index(actor.attention().argmax(), (6, 8))
    assert box[0] <= 8 * column + 4 <= box[2] and box[1] <= 8 * row + 4 <= box[3] and actor.last_heat().max() > 0.5


@pytest.mark.parametrize(
    ("word", "images", "boxes", "cause"),
    [
        ("blicket", [BLANK], [(20, 10, 40, 30)], "no portable object in box 1 of 1"),
        ("Duck", [BLANK], [(20, 10, 40, 30)], "'duck' already means something"),
        ("lift", [BLANK], [(20, 10, 40, 30)], "'lift' already means something"),
        ("?", [BLANK], [(20, 10, 40, 30)], "must be a word or words"),
        (
            "blicket",
            [BLANK, BLANK[:32]],
            [(1, 1, 9, 9)] * 2,
            r"64×48 RGB images, and got an array of shape \(32, 64, 3\)",
        ),
        ("blicket", [BLANK / 255], [(20, 10, 40, 30)], "before any scaling"),
        ("blicket", [BLANK] * 2, [(20, 10, 40, 30)], "for each a box of four numbers"),
        ("blicket", [], [], "Give one image or more"),
        ("blicket", [BLANK], [("left", 10, 40, 30)], "for each a box of four numbers"),
        ("blicket", [BLANK], [(20, 10, 10, 10)], r"Box 1 is \(20, 10, 10, 10\)"),
        ("blicket", [BLANK], [(20, 10, 40, 300)], "within the 64×48 image"),
    ],
)
def test_a_bad_lesson_is_explained_and_changes_nothing(word, images, boxes, cause):
    actor = load_agent(LEARNER)
    before = actor.model
    with pytest.raises(InputError, match=cause):
        actor.learn(word, images, boxes)
    assert actor.model is before


def test_what_cannot_be_done_is_explained(refusal, tmp_path):
    umbrella, out = OBJECTS / "umbrella.json", ("--out", tmp_path / "out")
    assert "Use pretrained-learner" in refusal("teach", "pretrained", umbrella, *out)
    assert "no longer retrains" in refusal("teach", LEARNER, umbrella, "--agent.updates", 5, *out)
    assert "shots must be" in refusal("teach", LEARNER, umbrella, "--shots", 0, *out)
    assert "can learn words already" in refusal("learner", "train", LEARNER, *out)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_objects_are_taught_in_turn_and_scored(cli, refusal, tmp_path):
    def teach(agent, name):
        return "teach", agent, OBJECTS / f"{name}.json", "--shots", 5, "--out", tmp_path / name, "--json"

    first = cli(*teach(LEARNER, "umbrella"))["agent"]
    second = cli(*teach(first, "suitcase"))["agent"]
    assert open_agent(second).learned == ["umbrella", "parasol", "suitcase"]
    assert cli(*teach(first, "suitcase"))["agent"] == second and (tmp_path / "suitcase/examples.png").exists()
    assert "'umbrella' already means something" in refusal(*teach(second, "umbrella"))
    assert "other settings" in refusal(*teach(LEARNER, "suitcase"))
    row = cli("evaluate", second, "--object", "umbrella", "--episodes", 50, "--houses", "validation", "--json")
    assert row["reward"] > 0.6 and row["novel_captions"] == 5


@pytest.mark.slow
def test_a_new_learner_keeps_its_agent_s_weights(cli, tmp_path):
    cli("learner", "train", "pretrained", "--out", tmp_path, *TINY.split())
    learner = open_agent(tmp_path / "agent")
    kept = {name: part for name, part in learner.params.items() if name not in ("recognizer", "lexicon")}
    assert learner.trained(kept).digest == open_agent("pretrained").digest
    assert json.loads((tmp_path / "agent/agent.json").read_text())["format"] == 4
    assert learner.params["lexicon"]["prototypes"].shape == (18, 64)


@pytest.mark.slow
def test_the_controls_tell_a_taught_word_from_an_untaught_one(cli, tmp_path):
    options = "--kinds 4 --shots 5 --episodes 24 --houses validation --json"
    rows = cli("learner", "score", "--out", tmp_path, *options.split())["rows"]
    lifts = {(row["cell"], row["object"]): row["reward"] for row in rows if row["task"] == "lift"}
    assert lifts["not taught", "generated"] < lifts["5 captions", "generated"] - 0.25
    assert (
        min(lifts[cell, "generated"] for cell in ("5 captions", "taught on another object", "10 words in turn")) > 0.45
    )
    assert lifts["not taught", "known"] == lifts["10 words in turn", "known"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "Bongo"}, "'bongo' already means something"),
        ({"name": "toy drum"}, "already means something"),
        ({"synonyms": ["floor"]}, "already means something"),
        ({"parts": [{"shape": "box", "at": [0, 0, 25], "size": [50, 50, 50]}]}, "longest side is 50.00 m"),
        ({"parts": [{"shape": "box", "at": [0, 0, -1], "size": [0.5, 0.5, 0.5]}]}, "under the floor"),
        ({"parts": [{"shape": "cone", "at": [0, 0, 0], "size": [1, 1, 1]}]}, "shape 'cone'"),
        ({"colour": "red"}, "unknown fields: colour"),
    ],
)
def test_a_bad_object_is_explained(tmp_path, refusal, changes, cause):
    (tmp_path / "thing.json").write_text(
        json.dumps(json.loads((OBJECTS / "umbrella.json").read_text()) | changes), "utf-16"
    )
    message = refusal("teach", LEARNER, tmp_path / "thing.json", "--out", tmp_path / "out")
    assert "thing.json" in message and cause in message
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_learner_takes_clicks_and_more_examples_and_forgets(hats):
    actor, (images, boxes) = load_agent(LEARNER), hats
    actor.learn("blicket", images[:2], (boxes[:2, :2] + boxes[:2, 2:]) / 2)
    actor.learn("wug", images[2], boxes[2])
    actor.learn("blicket", images[3:], boxes[3:])
    assert actor.model.learned == ("wug", "blicket") and actor.model.params["lexicon"]["shots"][18:21].tolist() == [
        1,
        4,
        0,
    ]
    before = actor.heat("blicket", images)
    actor.forget("wug")
    assert actor.model.vocabulary.unknown_words("wug blicket") == ["wug"]
    assert before.max(axis=(1, 2)).min() > 0.5
    np.testing.assert_allclose(actor.heat("blicket", images), before, atol=1e-5)
