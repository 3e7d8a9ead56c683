"""What `innerspeech label` shows for each kind of source, and which earlier captions it takes up."""

import base64
import io
import shlex
import shutil
import warnings

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from PIL import Image

from innerspeech.data.caption_tables import read_captions_of_frames
from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.labels import LabelFile
from innerspeech.data.minari_import import MinariDataset
from innerspeech.data.selection import Selection
from innerspeech.experiments.adapting.imports import imported
from innerspeech.experiments.cli import main

KEYS = ("--image-key", "front")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


@pytest.fixture
def label(monkeypatch, capsys):
    """Runs the command up to its serving. Returns a client, and what the command said."""
    apps = []
    monkeypatch.setattr("innerspeech.experiments.browser.serving.serve", lambda app, *_: apps.append(app))

    def run(*arguments):
        status, said = main(["label", *map(str, arguments), "--out", "own"]), capsys.readouterr().err
        assert status == 0, said
        return apps.pop().test_client(), said

    return run


def photos(folder, color, names="abcdef"):
    folder.mkdir(exist_ok=True)
    for name in names:
        Image.new("RGB", (ord(name), 8), color).save(folder / f"{name}.png")
    return folder


def dataset(name, seed=0):
    """Returns the frames that an action follows."""
    frames = np.random.default_rng(seed).integers(256, size=(5, 6, 8, 3), dtype=np.uint8)
    image, ends = spaces.Box(0, 255, (6, 8, 3), np.uint8), np.arange(4) == 3
    seen = {"front": frames, "back": 255 - frames, "mission": ["go"] * 5}
    episode = EpisodeBuffer(
        observations=seen, actions=1 * ends, rewards=1.0 * ends, terminations=ends, truncations=ends & False
    )
    observed = spaces.Dict(front=image, back=image, mission=spaces.Text(9))
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            name, [episode], observation_space=observed, action_space=spaces.Discrete(2), jpeg_encoding=False
        )
    return frames[:4]


def caption(client):
    shown = client.get("/next").json
    request = {"submission": shown["submission"], "item": shown["item"], "caption": "a thing"}
    assert client.post("/captions", json=request).status_code == 200
    return shown


@pytest.mark.parametrize(("names", "cause"), [("abcdef", "such as another"), ("xy", "that are not in")])
def test_captions_of_other_photos_are_refused_and_kept(label, refusal, tmp_path, names, cause):
    caption(label(photos(tmp_path / "photos", "red"))[0])
    before = (tmp_path / "own/captions.jsonl").read_bytes()
    message = refusal("label", photos(tmp_path / "photos2", "blue", names), "--out", "own")
    assert cause in message and "another --out" in message
    assert (tmp_path / "own/captions.jsonl").read_bytes() == before


def test_photos_may_move_and_be_added_and_removed(label, tmp_path):
    client, _ = label(photos(tmp_path / "photos", "red"))
    removed, _ = caption(client)["item"], caption(client)
    moved = photos((tmp_path / "photos").rename(tmp_path / "moved"), "blue", "x")
    (moved / removed).unlink()
    (moved / "metadata.json").write_text("{}")  # which does not make it a Minari dataset
    client, said = label(moved)
    assert client.get("/next").json["left"] == 5 and "1 captions" in said


def test_released_captions_go_on_with_a_word_that_they_cannot_be_checked(label, tmp_path):
    (tmp_path / "own").mkdir()
    LabelFile(tmp_path / "own/captions.jsonl").add("1", "a thing", {"image": "a.png"})
    client, said = label(photos(tmp_path / "photos", "red", "ab"))
    assert "only their image's name" in said and client.get("/next").json["item"] == "b.png"


def test_after_a_restart_uncaptioned_photos_come_first_and_are_counted(label, tmp_path):
    client, _ = label(photos(tmp_path / "photos", "red"))
    first = [caption(client) for _ in range(3)]
    client, _ = label("photos")
    client.get("/next")  # skipped, so it has to come again
    shown = [*first, *(caption(client) for _ in range(3))]
    assert sorted(each["item"][0] for each in shown) == list("abcdef")
    assert [each["left"] for each in (*shown, caption(client))] == [6, 5, 4, 3, 2, 1, 0]


def test_a_photo_that_everybody_skips_does_not_block_the_others(label, tmp_path):
    client, _ = label(photos(tmp_path / "photos", "red", "ab"))
    done = caption(client)["item"]
    assert [client.get("/next").json["item"] == done for _ in range(4)] == [False, False, False, True]


@pytest.mark.parametrize("source", [("toy-v0", *KEYS), ("datasets/toy-v0", *KEYS), ("trained",)])
def test_a_dataset_s_frames_are_enlarged_and_the_printed_command_takes_their_captions(label, tmp_path, source):
    frames, data = (
        dataset("toy-v0"),
        imported(MinariDataset("toy-v0", Selection(image_key="front")), tmp_path / "trained"),
    )
    client, said = label(*source)
    shown = caption(client)
    name, *options = shlex.split(said.partition("innerspeech minari train ")[2])
    assert " ".join(options) == "--captions own/captions.jsonl --image-key=front --text-key=mission --leave-out back"
    assert imported(MinariDataset(name, Selection(image_key="front")), tmp_path / "again").digest() == data.digest()
    (found,) = read_captions_of_frames(tmp_path / options[1], data)
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(shown["image"].split(",")[1]))))
    np.testing.assert_array_equal(picture, np.kron(frames[found.frame], np.ones((80, 80, 1), np.uint8)))
    for item in ("0:1", "4:0", "x", f"-{shown['item']}0"):
        assert client.post("/captions", json={"submission": "", "item": item, "caption": "a"}).status_code == 400


def test_a_run_in_another_environment_is_labelled_for_a_captioner(label, cli, tmp_path):
    dataset("toy-v0")
    shutil.copytree(
        imported(MinariDataset("toy-v0", Selection(image_key="front")), tmp_path / "trained").folder,
        "run/demonstrations",
    )
    (tmp_path / "run/demonstrations/stage.json").write_text('{"format": 1, "settings": {"environment": "babyai"}}')
    client, said = label("run")
    caption(client)
    assert "captioner train own/captions.jsonl --images own/images" in said
    assert cli("data", "check", "own/captions.jsonl", "--images", "own/images", "--json")["captions"] == 1
    data = Demonstrations(tmp_path / "run/demonstrations")
    assert [each.text for each in read_captions_of_frames(tmp_path / "own/captions.jsonl", data)] == ["a thing"]


def test_sources_are_not_mixed_and_options_that_do_nothing_are_refused(label, refusal, tmp_path):
    dataset("toy-v0"), dataset("other-v0", seed=1), photos(tmp_path / "photos", "red")
    imported(MinariDataset("other-v0", Selection(image_key="front")), tmp_path / "other")
    caption(label("toy-v0", *KEYS)[0])
    assert "other demonstrations" in refusal("label", "other", "--out", "own")
    assert "not in photos" in refusal("label", "photos", "--out", "own")
    shutil.rmtree("own")
    caption(label("photos")[0])
    assert "a folder of images" in refusal("label", "other", "--out", "own")
    assert "--kind is for" in refusal("label", "other", "--kind", "drum")
    assert "are for a dataset" in refusal("label", "photos", *KEYS)
    assert "neither a local Minari dataset" in refusal("label", "absent-v0")
    assert "is not a folder" in refusal("label", "absent")


def test_photos_that_are_renamed_while_it_runs_stay_in_the_queue(label, tmp_path):
    client, _ = label(folder := photos(tmp_path / "photos", "red"))
    first = [caption(client) for _ in range(2)]
    for path in list(folder.iterdir()):
        path.rename(folder / f"{path.stem}-new.png")
    shown = [*first, *(caption(client) for _ in range(4))]
    assert sorted(each["item"][0] for each in shown) == list("abcdef")
    assert [each["left"] for each in shown] == [6, 5, 4, 3, 2, 1]
