"""A run follows its data: the same command imports, encodes and trains what is new, and keeps what it replaces."""

import json

import numpy as np
import pytest

from innerspeech.data.errors import InputError
from innerspeech.data.lerobot.dataset import LerobotDataset
from innerspeech.experiments import NetworkConfig, load_agent
from innerspeech.experiments.adapting.imports import imported
from innerspeech.experiments.training import encoders
from innerspeech.experiments.training.curves import read_curves

SMALL = "--agent.lanes 2 --agent.network.vision-width 8 --agent.network.core-width 8 --runtime.updates-per-dispatch 2"


@pytest.fixture
def decoded(monkeypatch):
    """The number of each episode whose images were decoded."""
    numbers, real = [], LerobotDataset._images

    def images(self, number, *others):
        numbers.append(number)
        yield from real(self, number, *others)

    monkeypatch.setattr(LerobotDataset, "_images", images)
    return numbers


def pixels(data):
    return data.frames.take(range(len(data)))


def test_only_new_and_changed_episodes_are_decoded(recording, tmp_path, decoded):
    imported(recording.write(episodes=3).open(), tmp_path / "run")
    grey = np.full((32, 32, 3), 7, np.uint8)
    recording.write(lambda episode, step: {recording.camera: grey} if episode == 1 else {"action": [9.5, 1.0]}, 5)
    data = imported(recording.open(), tmp_path / "run")
    assert decoded == [0, 1, 2, 1, 3, 4]
    fresh = recording.take()
    np.testing.assert_array_equal(pixels(data), pixels(fresh))
    np.testing.assert_array_equal(data.steps.take(range(30)), fresh.steps.take(range(30)))


def test_an_import_that_fails_leaves_the_earlier_one_whole(recording, tmp_path):
    before = pixels(imported(recording.write().open(), tmp_path / "run"))
    recording.write(lambda episode, step: {"action": [np.nan, 1.0]} if episode == 2 else {}, 3)
    with pytest.raises(InputError, match="Episode 2"):
        imported(recording.open(), tmp_path / "run")
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["demonstrations"]
    np.testing.assert_array_equal(pixels(imported(recording.write().open(), tmp_path / "run")), before)


def test_another_dataset_does_not_replace_an_import(recording, tmp_path):
    before = imported(recording.write().open(), tmp_path / "run").digest()
    recording.write(lambda episode, step: {recording.camera: np.full((32, 32, 3), 200 + step, np.uint8)})
    with pytest.raises(InputError, match="has no episode of this one"):
        imported(recording.open(), tmp_path / "run")
    assert imported(recording.write().open(), tmp_path / "run").digest() == before


def test_training_takes_the_frames_that_label_imported(recording, tmp_path, decoded):
    labelled = imported(recording.write().open(), tmp_path / "labels")
    assert imported(recording.open(), tmp_path / "run", tmp_path / "labels").digest() == labelled.digest()
    assert decoded == [0, 1]


def test_only_new_frames_are_encoded(recording, tmp_path, encoder, monkeypatch):
    network, sizes, real = NetworkConfig(vision=str(encoder), cell_size=16), [], encoders._features
    monkeypatch.setattr(encoders, "_features", lambda *given: sizes.append(len(found := real(*given))) or found)
    for episodes in (2, 3):
        data = imported(recording.write(episodes=episodes).open(), tmp_path / "run")
        features = encoders.features_of(network, None, data.frames)
    assert sizes == [12, 6]
    expected = encoders.features_of(network, None, recording.take().frames)
    np.testing.assert_allclose(features.take(range(18)), expected.take(range(18)), atol=1e-3)


@pytest.mark.slow
def test_the_same_command_follows_episodes_captions_and_updates(recording, tmp_path, cli, refusal):
    run, file = tmp_path / "run", tmp_path / "captions.csv"

    def command(updates, *more):
        options = "--captions", file, "--out", run, "--agent.optimizer.updates", updates, *SMALL.split(), *more
        return "lerobot", "train", recording.root, *options

    def digests():
        return {path.name: load_agent(path).model.digest for path in sorted(run.glob("agent*"))}

    recording.write(episodes=3, features={"action": {"dtype": "float32", "shape": [2], "names": ["pan", "lift"]}})
    file.write_text("episode,step,caption\n0,0,a cube\n1,0,a ball\n")
    cli(*command(4))
    first = digests()["agent"]
    assert load_agent(run / "agent").model.action_names == ["pan", "lift"]
    cli(*command(4))
    assert digests() == {"agent": first}

    cli(*command(8))
    assert digests()["agent-1"] == first != digests()["agent"]
    assert read_curves(run / "agent")[:2] == read_curves(run / "agent-1")
    assert [row["step"] for row in read_curves(run / "agent")] == [2, 4, 6, 8]
    assert "updates was 8 and is now 6; seed was 0 and is now 1" in refusal(*command(6, "--seed", 1))

    recording.write(episodes=4)
    file.write_text(file.read_text() + "3,1,a cube\n")
    cli(*command(4))
    assert list(digests()) == ["agent", "agent-1", "agent-2"] and len(set(digests().values())) == 3
    assert json.loads((run / "audit.json").read_text()).items() >= {"frames": 24, "captions": 3}.items()


@pytest.mark.slow
def test_a_training_that_was_stopped_opens_as_an_agent(recording, tmp_path, cli, monkeypatch, capsys):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("innerspeech.experiments.training.agent_training.familiar_keys", stop)
    command = ("lerobot", "train", recording.write(episodes=3).root, "--out", tmp_path / "run", *SMALL.split())
    with pytest.raises(AssertionError, match="interrupted"):
        cli(*command, "--agent.optimizer.updates", 4)
    stopped = load_agent(tmp_path / "run/agent").model
    assert stopped.origin.stopped_at_update == 4 and "has not ended" in capsys.readouterr().err
    monkeypatch.undo()
    cli(*command, "--agent.optimizer.updates", 4)
    ended = load_agent(tmp_path / "run/agent").model
    assert (ended.digest, ended.origin.stopped_at_update) == (stopped.digest, None)
