"""Nothing in a dataset is dropped, shifted or certified unseen, and nothing in it is trusted."""

import io
import json
import shutil
import tracemalloc

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from innerspeech.data import importing
from innerspeech.data.batches import AgentBatches
from innerspeech.data.caption_tables import read_captions_of_frames
from innerspeech.data.chunks import fit_scalings
from innerspeech.data.errors import InputError
from innerspeech.data.frame_captions import FrameCaption
from innerspeech.data.holding_back import held_back_episodes
from innerspeech.data.labels import LabelFile
from innerspeech.data.videos import Clip, decoded
from innerspeech.experiments.adapting.amounts import suited_settings
from innerspeech.experiments.browser.label import label_app
from innerspeech.experiments.browser.subjects import StoredFrames
from innerspeech.experiments.config.schema import DatasetConfig, Runtime
from innerspeech.experiments.datasets.lerobot_export import SCRATCH, export_lerobot
from innerspeech.experiments.training.feeding import READ_AHEAD_BYTES, dispatch_size


def steps_of(data):
    return data.steps.take(range(len(data)))


def batches_of(data, **options):
    return AgentBatches(data, None, np.zeros((len(data.texts), 2), int), 2, 8, 4, 2, 0, chunk=4, endings=2, **options)


@pytest.mark.parametrize(
    ("columns", "fields", "action"),
    [
        ({"action": None, "actions": [1.5, 2.5]}, ["action.0", "action.1"], [1.5, 2.5]),
        ({"action.base": [7.5]}, ["action.0", "action.1", "action.base.0"], [0.5, 0.5, 7.5]),
        (
            {"action": None, "actions.arm": [1.5], "actions.hand": [2.5]},
            ["actions.arm.0", "actions.hand.0"],
            [1.5, 2.5],
        ),
    ],
)
def test_every_part_of_the_action_is_learned(recording, columns, fields, action):
    data = recording.write(lambda *_: columns).take()
    assert (list(data.movement), steps_of(data)["movement"][0].tolist()) == (fields, action)


def test_a_state_is_taken_under_its_short_name_and_an_unknown_vector_is_asked_about(recording):
    recording.write(lambda *_: {"observation.state": None, "state": [3.0, 4.0], "forces": [1.0, 2.0], "seed": 5})
    with pytest.raises(InputError, match="--leave-out forces"):
        recording.take()
    assert steps_of(recording.take(leave_out=("forces",)))["state"][0].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("name", "image", "feature"),
    [
        ("observation.images.depth", np.zeros((32, 32, 3), np.uint8), {}),
        ("observation.images.far", np.zeros((32, 32, 3), np.uint8), {"video_info": {"video.is_depth_map": True}}),
        ("observation.images.far", np.full((32, 32), 400, np.uint16), {}),
    ],
)
def test_depth_is_no_camera(recording, name, image, feature):
    recording.write(lambda *_: {name: image}, features={name: {"dtype": "image", "shape": [32, 32, 3]} | feature})
    with pytest.raises(InputError, match=f"{name}.*--leave-out"):
        recording.take()
    assert recording.take(leave_out=(name,)).frames.row_shape == (32, 32, 3)


@pytest.mark.parametrize("memory", [None, 0])
def test_neither_a_policy_s_own_steps_nor_held_back_episodes_are_imitated(recording, tmp_path, memory):
    recording.write(lambda _, step: {"intervention": step not in (3, 4)}, episodes=3, steps=range(8))
    export_lerobot(recording.take().folder, tmp_path / "again")
    shutil.rmtree(recording.root)
    (tmp_path / "again").rename(recording.root)
    made = list(map(batches_of(recording.take(), longest_memory=memory, held_back=(1,)), range(20)))
    steps, episodes = np.concatenate([batch.movement.reshape(-1, 2) for batch in made]).T - 0.5
    assert (set(steps), set(episodes)) == ({0, 1, 2, 5, 6, 7}, {0, 2})
    assert {row // 8 for batch in made for row in batch.ending_image.numbers.ravel()} == {0, 2}


def test_holding_back_spares_a_rare_task_and_the_captions_of_a_held_out_word(recording):
    data = recording.write(episodes=50, steps=range(1), tasks=["pour the cup"] * 3 + ["take the cup"] * 47).take()
    for first in range(3, 50, 10):
        captions = [FrameCaption(row, 0, "a duck" if row - first in range(3) else "a cup") for row in range(50)]
        chosen = held_back_episodes(data, captions, ["duck"])
        assert len(chosen) == 4 and {0, 1, 2, first, first + 1, first + 2}.isdisjoint(chosen)


SAID = "take the banana to the tray"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("remarks", {"listed": {"remarks": SAID}}),
        ("subtask", {"row": lambda *_: {"subtask": SAID}}),
        ("language", {"row": lambda *_: {"language": [{"role": "user", "content": SAID}]}}),
        ("annotation.human", {"row": lambda *_: {"annotation.human": 2}, "tasks": ["tidy", "tidy", SAID]}),
        ("subtask_index", {"row": lambda *_: {"subtask_index": 1}}),
    ],
)
def test_the_audit_reads_every_text_of_a_dataset(recording, refusal, tmp_path, name, options):
    recording.write(**options)
    pq.write_table(pa.table({"subtask_index": [1], "subtask": [SAID]}), recording.root / "meta/subtasks.parquet")
    message = refusal("lerobot", "train", recording.root, "--held-out", "pear,banana", "--out", tmp_path / "run")
    assert SAID in message and f"--leave-out {name}" in message and not (tmp_path / "run/audit.json").exists()
    assert not any("banana" in text for _, text in recording.open(leave_out=(name,)).notes())


def test_a_caption_goes_by_its_frame_index_under_any_header(recording, tmp_path):
    data, file = recording.write(steps=[3, 4, 8, 7]).take(), tmp_path / "captions.csv"
    file.write_text("Captions of Monday,,\n\nEpisode Index,Frame Index,Caption\n1,7,a pear\n")
    (caption,) = read_captions_of_frames(file, data)
    assert steps_of(data)["movement"][caption.frame].tolist() == [7.5, 1.5]
    file.write_text("episode_index,frame_index,caption\n1,1,a pear\n")
    with pytest.raises(InputError, match="no row of episode 1 has the frame_index 1"):
        read_captions_of_frames(file, data)


@pytest.fixture
def typed(recording, tmp_path):
    """Captions from the page, each of which says which frame it is of."""
    data = recording.write(episodes=3).take(height=16)
    subjects, file = StoredFrames(data, tmp_path / "images", recording.open()), data.folder.with_name("captions.jsonl")
    client, shown = label_app(subjects, LabelFile(file), "127.0.0.1").test_client(), subjects.draw()
    assert shown.task == "pick up the cube" and len(shown.image) % 32 == 0
    for _ in range(40):
        shown = client.get("/next").json
        step, episode = steps_of(data)["movement"][int(shown["item"].split(":")[0])].astype(int)
        assert client.post("/captions", json=shown | {"caption": "a slip"}).status_code == 200
        assert client.post("/corrections", json=shown | {"caption": f"{step} {episode}"}).status_code == 200
    return file


def check_captions(file, data, episodes):
    captions, actions = read_captions_of_frames(file, data), steps_of(data)["movement"].astype(int)
    assert [each.text for each in captions] == ["{} {}".format(*actions[each.frame]) for each in captions]
    written = [json.loads(line)["caption"] for line in file.read_text().splitlines()]
    assert [each.text for each in captions] == [text for text in written if int(text[-1]) in episodes]


@pytest.mark.parametrize("is_of_format_3", [False, True])
def test_typed_captions_outlive_other_episodes_another_height_and_a_deletion(recording, typed, is_of_format_3):
    if is_of_format_3:
        names = ("format", "image", "frame", "checksum", "caption", "submission")
        rows = [{name: json.loads(line)[name] for name in names} for line in typed.read_text().splitlines()]
        typed.write_text("".join(json.dumps(row) + "\n" for row in rows))
    for height in (16, 32):
        check_captions(typed, recording.write(episodes=3).take(episodes=(2,), height=height), [2])
        recording.write(lambda episode, step: recording.usual(episode + 1, step), episodes=2)
        check_captions(typed, recording.take(height=height), [1, 2])
    recording.write(lambda episode, step: recording.usual(episode + 3, step + 9), episodes=3)
    with pytest.raises(InputError, match="other demonstrations"):
        read_captions_of_frames(typed, recording.take())


def test_the_cause_is_named_when_a_folder_is_no_usable_dataset(recording, refusal, tmp_path):
    assert "hf download lerobot/pusht" in refusal("lerobot", "train", "lerobot/pusht")
    assert f"Give {recording.write().root}." in refusal("lerobot", "train", tmp_path)
    (recording.root / "data/1.parquet").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal("lerobot", "train", recording.root)
    assert "Lance" in refusal("lerobot", "train", recording.write(storage_format="lance").root)


def blank_png(size):
    Image.new("1", size).save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": None}


CAMERA = {"observation.images.front": {"dtype": "image", "shape": [32, 32, 3]}}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"row": lambda *_: {"observation.images.x/../../y": np.zeros((32, 32, 3), np.uint8)}}, "outside its folder"),
        ({"data_path": "../set/data/{episode_index}.parquet"}, "outside its folder"),
        ({"row": lambda *_: dict.fromkeys(CAMERA, {"bytes": b"", "path": "/a.png"})}, "outside its folder"),  # noqa: RUF024
        ({"data_path": "data/{episode_index:02000000000d}.parquet"}, "not a template"),
        ({"tasks": ["the \ud83d cube"]}, "half of one"),
        ({"listed": {"length": 10**9}}, "the limit"),
        ({"row": lambda *_: dict.fromkeys(CAMERA, blank_png((100_000, 96)))}, "the limit"),
        ({"row": lambda *_: dict.fromkeys(CAMERA, blank_png((6000, 6000)))}, "the limit"),
        (
            {"row": lambda *_: {"action": [0.0] * 5000}, "features": {"action": {"dtype": "float32", "shape": [2]}}},
            "the limit",
        ),
    ],
)
def test_a_hostile_dataset_gets_one_message(recording, options, cause):
    recording.write(**options | {"features": CAMERA | options.get("features", {})}, episodes=1, steps=range(1))
    with pytest.raises(InputError, match=cause):
        recording.take()


def test_a_long_episode_is_never_held_whole_and_exports_as_one(recording, monkeypatch, tmp_path):
    monkeypatch.setattr(importing, "SHARD_BYTES", 200_000)
    recording.write(lambda *_: {recording.camera: np.zeros((96, 96, 3), np.uint8)}, episodes=1, steps=range(600))
    tracemalloc.start()
    data = recording.take()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) * data.frames.row_bytes / 4
    export_lerobot(data.folder, tmp_path / "out")
    (episode,) = pq.read_table(tmp_path / "out/meta/episodes/chunk-000/file-000.parquet").to_pylist()
    assert (episode["length"], episode["stats/action/max"], episode["stats/action/count"]) == (600, [599.5, 0.5], [600])
    assert np.shape(episode[f"stats/{recording.camera}/mean"]) == (3, 1, 1)


def test_reading_ahead_is_bounded_in_bytes(recording):
    data = recording.write().take()
    batch = batches_of(data)(0)
    assert dispatch_size(batch, data.frames, Runtime()) == 25
    data.frames.row_bytes = READ_AHEAD_BYTES // (8 * (4 + 2) * 3)
    assert dispatch_size(batch, data.frames, Runtime()) == 3


def test_an_export_fills_the_current_folder_and_clears_what_a_killed_one_left(recording, tmp_path, monkeypatch, cli):
    (tmp_path / "here" / SCRATCH / "dataset/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    cli("lerobot", "export", recording.write().take().folder, ".")
    assert sorted(path.name for path in (tmp_path / "here").iterdir()) == ["data", "meta", "videos"]


@pytest.mark.parametrize(("colorspace", "luma"), [(1, (0.2126, 0.0722)), (5, (0.299, 0.114))])
@pytest.mark.parametrize("is_full", [False, True])
def test_a_video_has_the_colours_that_its_tags_state(tmp_path, colorspace, luma, is_full):
    (red, green, blue), (of_red, of_blue) = (rgb := np.array([200, 60, 30])) / 255, luma
    y = of_red * red + (1 - of_red - of_blue) * green + of_blue * blue
    yuv = np.array([y, (blue - y) / (2 - 2 * of_blue), (red - y) / (2 - 2 * of_red)])
    yuv = yuv * (255 if is_full else np.array([219, 224, 224])) + [0 if is_full else 16, 128, 128]
    with av.open(tmp_path / "a.mp4", "w") as file:
        stream = file.add_stream("h264", 10, {"crf": "0"}, width=16, height=16, pix_fmt="yuv444p")
        stream.codec_context.colorspace, stream.codec_context.color_range = colorspace, 1 + is_full
        planes = np.tile(yuv.round().astype(np.uint8)[:, None, None], (1, 16, 16))
        frame = av.VideoFrame.from_ndarray(planes, format="yuv444p")
        frame.colorspace, frame.color_range = colorspace, 1 + is_full
        file.mux([*stream.encode(frame), *stream.encode()])
    (image,) = decoded(Clip(tmp_path / "a.mp4", 0, 1), np.zeros(1), 10)
    np.testing.assert_allclose(image[8, 8], rgb, atol=3)


def test_a_target_is_learned_relative_to_its_joint_in_any_units_and_no_rare_motion_is_clipped(recording):
    def row(episode, step):
        joint, turn = np.sin(episode + step / 9), 10.0 * step * (episode == 19)
        return {"observation.state": [0.5, joint], "action": [57.3 * joint + 1, turn, float(step > 4)]}

    data = recording.write(row, episodes=20, steps=range(9)).take()
    scalings = fit_scalings(data, data.imitated(), 2, ["still", "joint"])
    assert [each.relative_to for each in scalings.values()] == ["joint", None, None]
    assert (scalings["action.0"].gain, scalings["action.0"].mean[0]) == pytest.approx((57.3, 1), rel=0.01)
    assert data.extremes()["action.1"] == (0, 80)


def test_amounts_follow_the_data_but_never_override_the_user(recording):
    dataset, updates = recording.write(fps=30).open(), []
    for episodes in (50, 5000):
        dataset.chosen, dataset.steps = range(episodes), 300 * episodes
        settings = suited_settings(dataset, DatasetConfig(), ["agent.lanes"])
        assert settings["agent.network.actions_per_observation"] == 18 and "agent.lanes" not in settings
        updates.append(settings["agent.optimizer.updates"])
    assert updates[1] > 5 * updates[0]
