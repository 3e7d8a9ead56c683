"""What release 92e91bb stored opens whole. `make_format_1.py` made the files, with that release."""

import json
import tarfile
from pathlib import Path

import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.labels import read_labels
from innerspeech.envs import make
from innerspeech.experiments import load_agent
from innerspeech.experiments.commands.run import Reproduce
from innerspeech.experiments.commands.studies import Ablate
from innerspeech.experiments.config.schema import Experiment
from innerspeech.experiments.datasets.people import played_episodes


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def stored(path):
    return json.loads(Path(path).read_text())


def arguments(document):
    return document["command"].split()[1:]


def arrays():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.suffix in (".npy", ".safetensors")}


@pytest.mark.slow
def test_a_run_goes_on_from_its_checkpoint_and_keeps_every_finished_stage(cli):
    before, kept = stored("run/results.json"), arrays()
    curve = Path("run/agent-bc/metrics.jsonl")
    curve.write_text(curve.read_text().replace('"step": 2', '"mark": 1, "step": 2'))  # a fresh start would drop it
    after = cli(*arguments(before), "--json")
    assert kept.items() <= arrays().items()
    first, last = map(json.loads, curve.read_text().splitlines())
    assert (first["mark"], last["step"]) == (1, 4)
    for old, new in zip(before["rows"][4:], after["rows"][4:], strict=True):
        assert old.items() <= new.items()
    assert (after["audit"], after["captioner"]) == (before["audit"], before["captioner"])


def test_a_study_s_runs_and_stages_are_found_under_their_names(cli):
    command = arguments(stored("study/one/results.json")["runs"][0])
    assert [run["done"] for run in cli(*command, "--dry-run", "--json")["runs"]] == [True]
    Path("study/one/results.json").unlink()
    assert [run["done"] for run in cli(*command, "--dry-run", "--json")["runs"]] == [True]


@pytest.mark.parametrize("folder", ["run/agent-bc+cm", "minari/agent"])
def test_an_agent_loads_and_acts(folder):
    env = make("lift")
    action = load_agent(Path(folder)).act(env.reset())
    assert set(action) == {"move", "turn", "look", "hand", "text"}
    env.step(action)


def test_results_are_redrawn(cli):
    cli("report", "run")
    assert "| bc+cm | 1 |" in Path("run/tables.md").read_text()


def test_labels_are_read_as_labels_and_as_a_caption_file(cli):
    assert [label["caption"] for label in read_labels(Path("labels/captions.jsonl"))] == ["a café table"]
    checked = cli("data", "check", "labels/captions.jsonl", "--images", "labels/images", "--json")
    assert (checked["images"], checked["captions"], checked["problems"]) == (1, 1, [])


def test_played_episodes_are_read():
    ((folder, record),) = played_episodes(Path("people"))
    assert (record["task"], record["object"], record["said"], record["steps"]) == ("ask_color", "drum", ["red"], 3)
    assert Demonstrations(folder).texts_in("speech") == ["", "red"]


@pytest.mark.parametrize(("command", "folder"), [(Reproduce, "run"), (Ablate, "study")])
def test_a_preset_means_what_it_meant_when_the_folder_was_begun(command, folder):
    def chosen(*options):
        return command.defaults(options).experiment

    assert chosen("--preset", "quick", "--out", folder) == Experiment()
    assert chosen("--preset", "standard", "--out", folder).captioner.optimizer.updates == 10_000
    assert chosen("--preset", "quick").demonstrations.varied
    Path("runs").mkdir()
    Path(folder).rename("runs/quick" if command is Reproduce else "runs/studies-quick")
    assert chosen("--preset", "quick") == Experiment()
