"""The datasets here are written as LeRobot lays them out, and not by our export."""

import io
import json
import shutil
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from innerspeech.data import importing
from innerspeech.data.caption_tables import read_captions_of_frames
from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.errors import InputError
from innerspeech.data.lerobot.dataset import LerobotDataset
from innerspeech.data.selection import Selection
from innerspeech.data.videos import write_video
from innerspeech.experiments import load_agent
from innerspeech.experiments.adapting.imports import imported
from innerspeech.experiments.commands.browser import Label
from innerspeech.legacy.imports import observed_in

pytestmark = pytest.mark.usefixtures("unoptimised")

FRONT, WRIST, STATE = "observation.images.front", "observation.images.wrist", "observation.state"
SHAPES, FPS, STEPS, TASKS = {FRONT: (32, 48, 3), WRIST: (16, 16, 3)}, 10, 6, ["Go left.", "Go right."]


def shade(episode, step, camera):
    return 10 + episode % 3 * 70 + 10 * step + 5 * (camera == WRIST)


def frames(episode, camera):
    return np.stack([np.full(SHAPES[camera], shade(episode, step, camera), np.uint8) for step in range(STEPS)])


def rows(episode):
    """The first action follows from the state, the second from the task and the third from the time."""
    joint = 100 + 7.3 * (episode // 2 % 4)
    return [
        {"action": [joint / 3, 5.0 * (episode % 2), 0.11 * step], STATE: [joint, 1.0], "timestamp": step / FPS}
        | {"episode_index": episode, "frame_index": step, "task_index": episode % 2}
        for step in range(STEPS)
    ]


def png(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue(), "path": None}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(content), path)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in content))


def create(root, version="v3.0", kind="video", episodes=3, text_column="__index_level_0__"):
    """Its paths are not the usual ones, so they must come from info.json."""
    features = {name: {"dtype": kind, "shape": shape} for name, shape in SHAPES.items()}
    features |= {"action": {"dtype": "float32", "shape": [3]}, STATE: {"dtype": "float32", "shape": [2]}}
    file = "{file_index}" if version == "v3.0" else "{episode_index}"
    info = {"codebase_version": version, "fps": FPS, "chunks_size": 1000, "total_episodes": episodes}
    info |= {"features": features, "data_path": f"rows/{file}.parquet", "video_path": f"{{video_key}}/{file}.mp4"}
    write(root / "meta/info.json", [info])
    together, listed = 2 if version == "v3.0" else 1, []
    for index, first in enumerate(range(0, episodes, together)):
        own = range(first, min(first + together, episodes))
        table, views = (
            [row for n in own for row in rows(n)],
            {c: np.concatenate([frames(n, c) for n in own]) for c in SHAPES},
        )
        for camera, view in views.items():
            if kind == "video":
                write_video(root / camera / f"{index}.mp4", view, FPS)
            else:
                table = [row | {camera: png(image)} for row, image in zip(table, view, strict=True)]
        write(root / f"rows/{index}.parquet", table)
        for n in own:
            start, place = (n - first) * STEPS / FPS, {"chunk_index": 0, "file_index": index}
            clip = place | {"from_timestamp": start, "to_timestamp": start + STEPS / FPS}
            row = {"episode_index": n, "length": STEPS} | {f"data/{name}": value for name, value in place.items()}
            listed.append(row | {f"videos/{c}/{name}": value for c in SHAPES for name, value in clip.items()})
    if version == "v3.0":
        write(root / "meta/episodes/chunk-000/file-000.parquet", listed)
        write(root / "meta/tasks.parquet", [{"task_index": i, text_column: TASKS[i]} for i in (1, 0)])
    else:
        write(root / "meta/episodes.jsonl", listed)
        write(root / "meta/tasks.jsonl", [{"task_index": i, "task": TASKS[i]} for i in (1, 0)])
    return root


def take(root, out, **selection):
    return imported(LerobotDataset(str(root), Selection(**selection)), out)


def check(data, episodes, tolerance):
    steps, pixels = data.steps.take(range(len(data))), data.frames.take(range(len(data)))
    assert pixels.shape == (STEPS * len(episodes), 16, 32 + 16, 3)
    for camera, view in ((FRONT, pixels[:, :, :32]), (WRIST, pixels[:, :, 32:])):
        expected = [shade(n, step, camera) for n in episodes for step in range(STEPS)]
        np.testing.assert_allclose(view.mean(axis=(1, 2, 3)), expected, atol=tolerance)
    recorded = [row for n in episodes for row in rows(n)]
    np.testing.assert_array_equal(steps["movement"], np.float32([row["action"] for row in recorded]))
    np.testing.assert_array_equal(steps["state"], np.float32([row[STATE] for row in recorded]))
    assert [data.texts[index] for index in steps["text"]] == [TASKS[row["task_index"]] for row in recorded]
    assert data.starts().tolist() == list(range(0, len(data), STEPS)) and observed_in(data)["fps"] == FPS


@pytest.mark.parametrize("kind", ["video", "image"])
@pytest.mark.parametrize(("version", "column"), [("v2.1", "task"), ("v3.0", "task"), ("v3.0", "__index_level_0__")])
def test_every_frame_meets_its_row(tmp_path, version, column, kind):
    root = create(tmp_path / "set", version, kind, text_column=column)
    check(take(root, tmp_path / "all"), [0, 1, 2], 2 * (kind == "video"))
    check(take(root, tmp_path / "one", episodes=(1,)), [1], 2 * (kind == "video"))


def test_an_export_comes_back_and_replaces_nothing(tmp_path, cli, refusal, monkeypatch):
    monkeypatch.setattr(importing, "SHARD_BYTES", 20_000)
    take(create(tmp_path / "set", kind="image"), tmp_path / "run")
    cli("lerobot", "export", tmp_path / "run", tmp_path / "out")
    assert len(list(tmp_path.glob("out/data/*/*"))) == 2
    check(take(tmp_path / "out", tmp_path / "back"), [0, 1, 2], 2)
    assert "exists already" in refusal("lerobot", "export", tmp_path / "run", tmp_path / "out")


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def edit_rows(change):
    return lambda root: write(root / "rows/1.parquet", change(pq.read_table(root / "rows/1.parquet").to_pylist()))


def refilm(count):
    return lambda root: write_video(root / WRIST / "1.mp4", np.zeros((count, 16, 16, 3), np.uint8), FPS)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize(
    ("damage", "causes"),
    [
        (lambda root: (root / WRIST / "1.mp4").unlink(), ("wrist/1.mp4, which is missing", "--episodes 0")),
        (lambda root: cut(root / WRIST / "1.mp4"), ("wrist/1.mp4", "cut or damaged")),
        (refilm(STEPS - 1), ("wrist/1.mp4", "row 5 is at")),
        (lambda root: cut(root / "rows/1.parquet"), ("rows/1.parquet cannot be read",)),
        (edit_rows(lambda table: table[1:]), ("rows/1.parquet has 5 rows",)),
        (edit_rows(lambda table: [row | {"timestamp": 9.0} for row in table]), ("front/1.mp4", "row 0 is at 9.000 s")),
        (edit_rows(lambda table: [row | {"task_index": 7} for row in table]), ("the task 7",)),
        (edit_rows(lambda table: [row | {STATE: [np.nan, 1]} for row in table]), (f"{STATE} must have finite",)),
        (edit_rows(lambda table: [row | {"action": [1.0]} for row in table]), ("Episode", "--episodes")),
    ],
)
def test_damage_stops_the_import_by_name_and_the_rest_can_be_taken(tmp_path, refusal, version, damage, causes):
    damage(root := create(tmp_path / "set", version))
    message = refusal("lerobot", "train", root, "--out", tmp_path / "run")
    assert all(cause in message for cause in causes), message
    check(take(root, tmp_path / "run", episodes=(0,)), [0], 2)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_frames_are_found_by_time_among_spare_ones_and_rows_by_their_index(tmp_path, version):
    root, episode = create(tmp_path / "set", version), 1 + (version == "v3.0")
    write_video(root / WRIST / "1.mp4", np.repeat(frames(episode, WRIST), [2] * 5 + [9], axis=0), 2 * FPS)
    edit_rows(lambda table: table[::-1])(root)
    check(take(root, tmp_path / "run"), [0, 1, 2], 2)


def test_an_episode_that_is_listed_under_the_wrong_table_is_found(tmp_path):
    listing = (root := create(tmp_path / "set", episodes=4)) / "meta/episodes/chunk-000/file-000.parquet"
    listed = pq.read_table(listing).to_pylist()
    write(listing, [row | {"data/file_index": int(row["episode_index"] > 2)} for row in listed])
    check(take(root, tmp_path / "run"), [0, 1, 2, 3], 2)


def test_what_is_no_dataset_or_not_in_it_is_named(tmp_path, refusal):
    assert "no meta/info.json" in refusal("lerobot", "train", tmp_path)
    assert "--episodes has 9" in refusal("lerobot", "train", create(tmp_path / "set"), "--episodes", 9)
    assert "format v1.6" in refusal("lerobot", "train", create(tmp_path / "old", "v1.6"))
    take(tmp_path / "set", tmp_path / "run", episodes=(0,))
    assert "height was 96" in refusal("lerobot", "train", tmp_path / "set", "--out", tmp_path / "run", "--height", 8)


def test_of_a_video_only_the_episodes_that_are_new_to_the_run_are_decoded(tmp_path, capsys):
    take(create(tmp_path / "set"), tmp_path / "run", episodes=(0, 2))
    check(take(tmp_path / "set", tmp_path / "run"), [0, 1, 2], 2)
    assert "2 of 3 episodes had been imported before" in capsys.readouterr().err


def test_captions_keep_the_dataset_s_episode_numbers(tmp_path):
    data, file = take(create(tmp_path / "set"), tmp_path / "run", episodes=(2, 1)), tmp_path / "captions.csv"
    file.write_text("episode_index,frame_index,caption\n0,1,a cup\n2,3,a pear\n")
    assert [(each.frame, each.text) for each in read_captions_of_frames(file, data)] == [(STEPS + 3, "a pear")]
    file.write_text("frame,caption\n7,a cup\n")
    with pytest.raises(InputError, match="counts through all episodes"):
        read_captions_of_frames(file, data)


def test_label_names_a_command_that_takes_the_same_frames(tmp_path):
    root, selection = create(tmp_path / "set"), Selection(episodes=(1,), leave_out=(WRIST,), height=16)
    _, words = Label(root, out=tmp_path / "labels", selection=selection)._subjects(tmp_path / "captions.jsonl")
    assert words[:5] == ["lerobot", "train", str(root), "--captions", str(tmp_path / "captions.jsonl")]
    assert f"--leave-out {WRIST} --episodes 1 --height 16" in " ".join(words)


def test_memory_does_not_grow_with_the_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "SHARD_BYTES", 50_000)

    def peak(episodes):
        root = create(tmp_path / f"set-{episodes}", episodes=episodes)
        tracemalloc.start()
        data = take(root, tmp_path / f"run-{episodes}")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([found, len(data) * data.frames.row_bytes])

    memory, frames = peak(270) - peak(70)
    assert memory < frames / 3


@pytest.mark.slow
def test_an_agent_answers_lerobot_s_observations_in_the_dataset_s_units(tmp_path, cli):
    root, out = create(tmp_path / "set", episodes=24), tmp_path / "run"
    small = (
        "--agent.lanes 8 --agent.optimizer.updates 1500 --agent.network.vision-width 16 --agent.network.core-width 48"
    )
    cli("lerobot", "train", root, "--out", out, *small.split(), "--agent.network.memory-width", 32)  # to keep time
    data = Demonstrations(out / "demonstrations")
    assert [word["word"] for word in cli("explain", out, "--json")["words"]] == ["left", "right"]
    shutil.rmtree(root)
    actor = load_agent(out / "agent")
    assert actor.model.network.actions_per_observation == 1  # since the episodes are so short
    for episode in (1, 2, 7):
        actor.reset()
        for step, row in enumerate(rows(episode)):
            seen = {camera: frames(episode, camera)[step] for camera in SHAPES}
            if episode == 2:  # as LeRobot's datasets give them
                seen = {camera: np.float32(image.transpose(2, 0, 1) / 255) for camera, image in seen.items()}
            seen |= {STATE: np.float32(row[STATE]), "task": TASKS[episode % 2]}
            errors = np.abs(actor.select_action(seen) - row["action"])
            # Rounding to the nearest of 21 bins would miss the first by a sixtieth of its span.
            assert (errors < np.ptp(list(data.ranges.values()), axis=1) * [0.01, 0.1, 0.1]).all(), (episode, step)
    assert actor.heat("left", seen).shape == (2, 6)
    for name in (WRIST, STATE):
        with pytest.raises(InputError, match=name):
            actor.select_action({key: part for key, part in seen.items() if key != name})
    with pytest.raises(InputError, match=r"shape \(2,\)"):
        actor.select_action(seen | {STATE: [1.0, 2.0, 3.0]})
