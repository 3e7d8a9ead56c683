"""Teaching the shipped tabletop agent objects that no training frame had."""

import shutil

import numpy as np
import pytest
from PIL import Image

from innerspeech.data.errors import InputError
from innerspeech.data.videos import write_video
from innerspeech.envs.tabletop.strangers import Strangers
from innerspeech.experiments import evaluate, load_agent
from innerspeech.experiments.words.opening import SHIPPED

AGENT, PLUM, CUP, COFFEE = "pretrained-tabletop", 1, 4, 6
FRONT, WRIST = "observation.images.front", "observation.images.wrist"
BLANK = {FRONT: np.zeros((96, 96, 3), np.uint8), WRIST: np.zeros((96, 96, 3), np.uint8)}


def photos(stranger, count, seed=9):
    """By camera, with the place of the object in the front one."""
    env, rng = Strangers(stranger=stranger), np.random.default_rng(seed)
    taken, clicks = zip(*((env.photograph(rng), env.clicks()[FRONT]) for _ in range(count)), strict=True)
    return {name: [each[name] for each in taken] for name in (FRONT, WRIST)}, np.array(clicks)


def frames(images):
    return np.concatenate([images[FRONT], images[WRIST]], axis=2)


def share_found(actor, word, stranger):
    images, clicks = photos(stranger, 12, seed=10)
    front = actor.heat(word, images)[..., :12].reshape(12, -1)
    peaks = 8 * np.stack(np.divmod(front.argmax(axis=1), 12)[::-1], axis=1) + 4
    return np.mean((np.linalg.norm(peaks - clicks, axis=1) < 12) & (front.max(axis=1) > 0.5))


@pytest.fixture(scope="module")
def taught():
    actor = load_agent(AGENT)
    actor.learn("Paper Cup", photos(CUP, 8)[0])
    actor.learn("coffee", photos(COFFEE, 8)[0])
    return actor


def test_a_word_points_at_its_object_in_new_scenes_and_not_at_another(taught):
    assert min(share_found(taught, "paper cup", CUP), share_found(taught, "coffee", COFFEE)) >= 0.75
    assert share_found(taught, "paper cup", COFFEE) <= 0.25


def test_it_is_fetched_from_the_stored_agent_alone(taught, tmp_path):
    taught.save(tmp_path)
    assert evaluate(tmp_path, Strangers("pick_up", COFFEE), 10, seed=3)["reward"] >= 0.6


def test_old_words_act_exactly_as_before(taught):
    seen = Strangers().reset(seed=0)[0] | {"task": "Put the mug in the bowl."}
    plain, again = load_agent(AGENT), type(taught)(taught.model)
    np.testing.assert_array_equal(*([actor.select_action(seen) for _ in range(7)] for actor in (plain, again)))


def test_one_photo_and_a_click_are_enough():
    actor, (images, clicks) = load_agent(AGENT), photos(COFFEE, 1)
    actor.learn("coffee", images, {FRONT: clicks})
    same = load_agent(AGENT)
    same.learn("coffee", frames(images)[0], clicks[0])
    assert share_found(actor, "coffee", COFFEE) >= 0.75 and same.model.digest == actor.model.digest


def test_more_photos_add_to_the_earlier_ones_and_forgetting_undoes_them(taught, tmp_path):
    taught.save(tmp_path)
    actor, whole, (first, _), (more, _) = load_agent(tmp_path), load_agent(AGENT), photos(CUP, 8), photos(CUP, 3, 11)
    actor.learn("paper cup", more)
    whole.learn("paper cup", {name: first[name] + more[name] for name in first})
    np.testing.assert_array_equal(actor.heat("paper cup", more), whole.heat("paper cup", more))
    actor.forget("paper cup")
    np.testing.assert_array_equal(actor.heat("coffee", more), taught.heat("coffee", more))
    with pytest.raises(InputError, match="does not know 'paper', 'cup'"):
        actor.select_action(Strangers().reset(seed=0)[0] | {"task": "Lift the paper cup."})
    actor.forget("coffee")
    assert actor.model.digest == load_agent(AGENT).model.digest


@pytest.mark.parametrize(
    ("word", "images", "marks", "cause"),
    [
        ("mug", BLANK, None, "'mug' already means something"),
        ("wug", {FRONT: BLANK[FRONT]}, None, f"under '{WRIST}'"),
        ("wug", {FRONT: [BLANK[FRONT]], WRIST: []}, None, "as many images each"),
        ("wug", BLANK, [(5, 5)], "Give the marks by camera"),
        ("wug", BLANK, {"side": [(5, 5)]}, "marks for 'side'"),
        ("wug", BLANK, {WRIST: [(100, 5)]}, r"Click 1 is \(100, 5\)"),
    ],
)
def test_a_bad_lesson_is_explained_and_changes_nothing(word, images, marks, cause):
    before = (actor := load_agent(AGENT)).model
    with pytest.raises(InputError, match=cause):
        actor.learn(word, images, marks)
    assert actor.model is before


def test_an_agent_without_its_sample_of_cells_is_refused(tmp_path):
    shutil.copytree(SHIPPED[AGENT], tmp_path / "agent", ignore=shutil.ignore_patterns("teaching.*"))
    with pytest.raises(InputError, match="no sample of its training frames"):
        load_agent(tmp_path / "agent").learn("wug", BLANK)


def test_the_command_teaches_from_images_and_a_video_and_keeps_what_it_taught_before(tmp_path, cli, refusal):
    folder, out = tmp_path / "photos", tmp_path / "out"
    (folder / "<b>cup").mkdir(parents=True)
    assert "holds no image or video" in refusal("teach", AGENT, folder, "--out", out)
    for index, frame in enumerate(frames(photos(CUP, 8)[0])):
        Image.fromarray(frame.repeat(2, axis=0).repeat(2, axis=1)).save(folder / f"<b>cup/{index}.png")
    write_video(folder / "coffee/film.mp4", frames(photos(COFFEE, 8)[0]).repeat(4, axis=1).repeat(4, axis=2), 5)
    cup, coffee = cli("teach", AGENT, folder, "--out", out, "--json")["words"]
    assert (cup["word"], cup["held_back"], coffee["photos"], coffee["found"]) == ("b cup", 2, 8, 2)
    assert share_found(load_agent(out / "agent"), "coffee", COFFEE) >= 0.75
    assert (out / "teaching.html").read_text().count("<img") == 4

    cli("teach", out / "agent", "--forget", "coffee", "--out", out)
    assert [load_agent(out / name).model.learned for name in ("agent", "agent-1")] == [["b cup"], ["b cup", "coffee"]]
    Image.new("RGB", (640, 480)).save(folder / "coffee/phone.png")
    assert "phone.png is 640×480, and the agent sees 192×96" in refusal("teach", AGENT, folder, "--out", out)


def test_the_command_says_which_known_object_a_new_word_is_taken_for(tmp_path, cli):
    (tmp_path / "photos/wug").mkdir(parents=True)
    for index, frame in enumerate(frames(photos(PLUM, 8)[0])):  # which is much like the racquetball
        Image.fromarray(frame).save(tmp_path / f"photos/wug/{index}.png")
    (found,) = cli("teach", AGENT, tmp_path / "photos", "--out", tmp_path / "out", "--json")["words"]
    assert found["taken_for"] == found["also_points_at"] == ["racquetball"]
