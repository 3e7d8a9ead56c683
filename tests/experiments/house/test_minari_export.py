"""An export's final observations and endings, against a replay in the world that the demonstrations came from."""

import json
import shutil
import tarfile
from pathlib import Path

import jax
import jax.numpy as jnp
import minari
import numpy as np
import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.records import from_records
from innerspeech.envs import RUNNING, SUCCESS, WRONG_OBJECT, Action, Task, World
from innerspeech.envs.house import background
from innerspeech.envs.house.kinds import built_in_kinds
from innerspeech.envs.house.types import State
from innerspeech.experiments import DemonstrationConfig, collect_demonstrations
from innerspeech.experiments.datasets.collection import scenes_of
from innerspeech.experiments.house.minari_export import export_dataset

LIMIT = 3
CONFIG = DemonstrationConfig(episodes=160, episodes_per_shard=80, step_limit=LIMIT)


def judge(moment):
    """The target's colour decides: an episode succeeds at once, fails at once, fails after a turn, or goes on."""
    case = moment.scene.things.color[0] % 4
    faces_north = jnp.sin(moment.scene.avatar.yaw) > 0
    return jnp.array([SUCCESS, WRONG_OBJECT, jnp.where(faces_north, WRONG_OBJECT, RUNNING), RUNNING])[case]


@pytest.fixture(autouse=True)
def relative_datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")


@pytest.fixture(scope="module")
def own_world():
    wordings = tuple(f"Tâche {number}: {{object}}" for number in range(30))
    return World(16, 12, built_in_kinds()[::-1], [Task("own", wordings, judge, "arrive")])


@pytest.fixture(scope="module")
def collected(own_world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(background, "FULL_DELAY", 1)  # so that many instructions come just as an episode ends
        collect_demonstrations(own_world, folder, CONFIG)
    return folder


@pytest.fixture
def folder(collected, tmp_path):
    return Path(shutil.copytree(collected, tmp_path / "own"))


def replayed(world, folder):
    data = Demonstrations(folder)
    steps, scenes = (np.concatenate(list(table.shards())) for table in (data.steps, scenes_of(folder)))
    last = np.roll(steps["first"], -1)
    movement = steps["executed_movement"][last] + np.array([low for low, _ in data.movement.values()])
    action = Action(*movement.T, steps["executed_speech"][last])
    states, outcomes = jax.jit(jax.vmap(world.step))(from_records(State, scenes["state"][last]), action)
    images, texts = jax.jit(jax.vmap(world.observe))(states)[0]
    return np.array(images), np.array(world.phrases)[texts], np.array(outcomes), np.array(states.time)


def exported(folder):
    assert export_dataset(folder, "some-v0") == Path("datasets/some-v0").absolute()
    dataset = minari.load_dataset("some-v0")
    finals = [
        (e.observations["image"][-1], e.observations["text"][-1], e.terminations[-1], e.truncations[-1])
        for e in dataset
    ]
    images, texts, terminated, truncated = map(np.array, zip(*finals, strict=True))
    assert (terminated != truncated).all() and all(str(text) in dataset.observation_space["text"] for text in texts)
    return images, texts, terminated, dataset.storage.metadata["description"]


def as_released(folder):
    manifest = folder / "states/table.json"
    manifest.write_text(json.dumps({k: v for k, v in json.loads(manifest.read_text()).items() if k != "own_tasks"}))


@pytest.mark.slow
def test_own_tasks_and_kinds_end_as_they_did(own_world, folder, capsys):
    images, texts, outcomes, lengths = replayed(own_world, folder)
    assert {RUNNING, WRONG_OBJECT} <= set(outcomes[lengths == LIMIT])
    final_images, final_texts, terminated, _ = exported(folder)
    assert (final_images != images).mean() < 0.001
    np.testing.assert_array_equal(final_texts, texts)
    np.testing.assert_array_equal(terminated, outcomes != RUNNING)
    assert "not stored" not in capsys.readouterr().err


@pytest.mark.parametrize("has_stage_file", [True, False])
@pytest.mark.slow
def test_what_the_release_did_not_store_is_counted(own_world, folder, capsys, has_stage_file):
    _, texts, outcomes, lengths = replayed(own_world, folder)
    as_released(folder)
    if not has_stage_file:
        (folder / "stage.json").unlink()
    _, final_texts, terminated, description = exported(folder)
    unknown, lost = (lengths == LIMIT) & (outcomes != SUCCESS), final_texts != texts
    np.testing.assert_array_equal(terminated, ~unknown)
    assert set(final_texts[lost]) == {""}
    for told in (description, capsys.readouterr().err):
        assert f"{unknown.sum()} episodes at the step limit" in told and f"text of {lost.sum()} episodes" in told


@pytest.mark.slow
def test_a_released_collection_goes_on_with_new_shards(own_world, folder, capsys):
    _, texts, outcomes, lengths = replayed(own_world, folder)
    for table in ("states", "frames", "steps"):
        (folder / table / "table.json").unlink()
        next((folder / table).glob("00001.npy*")).unlink()
    collect_demonstrations(own_world, folder, CONFIG)
    _, final_texts, terminated, _ = exported(folder)
    unknown = (lengths == LIMIT) & (outcomes != SUCCESS) & (np.arange(CONFIG.episodes) < CONFIG.episodes_per_shard)
    np.testing.assert_array_equal(final_texts, texts)
    np.testing.assert_array_equal(terminated, (outcomes != RUNNING) & ~unknown)
    assert f"{unknown.sum()} episodes at the step limit" in capsys.readouterr().err


@pytest.mark.parametrize("pattern", ["run/demonstrations", "people/episodes/*"])
def test_the_release_s_own_folders_are_exported(world, pattern):
    with tarfile.open(Path(__file__).parents[2] / "promises/format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    (folder,) = Path().glob(pattern)
    _, texts, outcomes, _ = replayed(world, folder)
    _, final_texts, terminated, description = exported(folder)
    np.testing.assert_array_equal(final_texts, texts)
    np.testing.assert_array_equal(terminated, outcomes != RUNNING)
    assert "not stored" not in description
