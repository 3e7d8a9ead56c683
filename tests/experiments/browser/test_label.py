import base64
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from innerspeech.data.captions import check_captions, read_captions
from innerspeech.data.errors import InputError
from innerspeech.data.labels import LabelFile, read_labels
from innerspeech.experiments.browser.label import label_app
from innerspeech.experiments.browser.subjects import OwnImages
from innerspeech.experiments.house.subjects import HouseFrames


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images/deep").mkdir(parents=True)
    Image.new("RGB", (1280, 320), "red").save(tmp_path / "images/deep/wall.png")
    Image.new("RGB", (8, 8)).save(tmp_path / "secret.png")
    (tmp_path / "images/link.png").symlink_to(tmp_path / "secret.png")
    (tmp_path / "images/broken.png").write_text("no picture")
    return tmp_path / "images"


@pytest.fixture
def start(images, tmp_path):
    return lambda: label_app(OwnImages(images), LabelFile(tmp_path / "captions.jsonl"), "127.0.0.1").test_client()


def send(client, caption="a wall", submission="1", item="deep/wall.png", headers=None, **fields):
    request = {"submission": submission, "item": item, "caption": caption, **fields}
    return client.post("/captions", json=request, headers=headers)


def picture(url):
    return np.array(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))))


def test_a_frame_has_a_dotted_box_round_the_kind_and_its_caption_trains_as_it_is(smoke, tmp_path):
    frames, file = HouseFrames(smoke / "demonstrations", "drum", tmp_path / "images"), tmp_path / "captions.jsonl"
    client = label_app(frames, LabelFile(file), "127.0.0.1").test_client()
    shown = client.get("/next").json
    assert send(client, '=a "red"\n<b>drum</b>, é', shown["submission"], shown["item"]).json == {"count": 1}
    (label,) = read_labels(file)
    marked, clean = picture(shown["image"]), np.array(Image.open(tmp_path / "images" / label["image"]))
    assert marked.shape == (240, 320, 3) and label["highlighted"] == "drum"
    changed = (marked != clean).any(axis=-1)
    assert {tuple(pixel) for pixel in marked[changed].tolist()} == {(255, 0, 0), (255, 255, 255)}
    rows, columns = np.nonzero(changed)
    np.testing.assert_allclose([columns.min(), rows.min(), columns.max(), rows.max()], label["box"], atol=3)
    checked = check_captions(read_captions(file), tmp_path / "images")
    assert ([c.text for c in checked.captions], checked.problems) == (['=a "red" <b>drum</b>, é'], ())
    for item in ("../x", "0:0:1", "99999999:0:0", shown["item"].replace(":", ":9", 1) + "0"):
        assert send(client, item=item).status_code == 400


def test_own_images_keep_their_shape_and_only_usable_ones_inside_the_folder_come(start):
    client = start()
    shown = [client.get("/next").json for _ in range(4)]
    assert {each["item"] for each in shown} == {"deep/wall.png"}
    assert picture(shown[0]["image"]).shape == (160, 640, 3)


def test_many_participants_and_repeated_submits_store_each_caption_once(start, tmp_path):
    app = start().application
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: send(app.test_client(), f"wall {n % 20}", str(n % 20)), range(60)))
    assert {answer.status_code for answer in answers} == {200}
    assert sorted(label["caption"] for label in read_labels(tmp_path / "captions.jsonl")) == sorted(
        f"wall {n}" for n in range(20)
    )


@pytest.mark.parametrize(("cut", "count"), [(0, 3), (1, 3), (30, 2)])
def test_a_restart_loses_no_acknowledged_caption(start, tmp_path, cut, count):
    client, file = start(), tmp_path / "captions.jsonl"
    send(client, "first", "1"), send(client, "second", "2")
    os.truncate(file, file.stat().st_size - cut)  # as a crash in the middle of a write leaves it
    client = start()
    send(client, "first", "1")
    assert send(client, "third", "3").json == {"count": count}
    assert len([json.loads(line) for line in file.read_text().splitlines()]) == count


def test_a_caption_that_did_not_reach_the_disk_is_not_acknowledged(start, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    client = start()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert send(client).status_code == 507
    assert send(client).json == {"count": 1}
    assert len(read_labels(tmp_path / "captions.jsonl")) == 1


def test_somebody_elses_file_is_left_alone(tmp_path):
    (tmp_path / "captions.jsonl").write_text('{"image": "a.png", "caption": "mine"}')
    with pytest.raises(InputError, match=r"captions\.jsonl:1"):
        LabelFile(tmp_path / "captions.jsonl")
    assert "mine" in (tmp_path / "captions.jsonl").read_text()


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"caption": "x" * 20_000}, 413),
        ({"caption": "x" * 1001}, 400),
        ({"caption": " ?! "}, 400),
        ({"caption": 7}, 400),
        ({"participant": 7}, 400),
        ({"participant": "x" * 81}, 400),
        ({"digest": "of another photo"}, 400),
        ({"item": "../secret.png"}, 400),
        ({"item": "link.png"}, 400),
        ({"headers": {"Origin": "http://elsewhere.example"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
        ({"headers": {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"}}, 403),
        ({"headers": {"Sec-Fetch-Site": "cross-site"}}, 403),
    ],
)
def test_bad_requests_are_refused_with_a_reason(start, tmp_path, request_, status):
    answer = send(start(), **request_)
    assert answer.status_code == status and answer.json["error"]
    assert read_labels(tmp_path / "captions.jsonl") == []


def test_only_the_pages_own_files_are_served(start):
    client = start()
    with client.get("/static/label.js") as script:
        assert script.status_code == 200
    assert client.get("/static/../config.py").status_code == 404
    assert client.post("/captions", data="[" * 5000, content_type="application/json").status_code == 400


def test_a_chosen_name_is_stored_and_is_not_taken_for_the_caption(start, images, tmp_path):
    client = start()
    send(client, "wall", "1", participant=" participant  number <1> "), send(client, "red", "2", participant=" ")
    labels = read_labels(tmp_path / "captions.jsonl")
    assert [label.get("participant") for label in labels] == ["participant number <1>", None]
    checked = check_captions(read_captions(tmp_path / "captions.jsonl"), images)
    assert ([c.text for c in checked.captions], checked.problems) == (["wall", "red"], ())


def test_the_released_requests_get_the_released_fields(start):
    client = start()
    shown = client.get("/next").json
    assert {"submission", "item", "image", "count"} <= shown.keys()
    assert send(client, "a wall", shown["submission"], shown["item"]).json == {"count": 1}
