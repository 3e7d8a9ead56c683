"""What release b18d8e2 stored computes what it did. `make_format_3.py` made the files and recorded their outputs."""

import json
import pkgutil
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.experiments import AgentConfig, NetworkConfig, OptimizerConfig, load_agent, train_agent
from innerspeech.experiments.commands.run import Reproduce
from innerspeech.experiments.words.opening import open_agent

pytestmark = pytest.mark.usefixtures("format_3", "unoptimised")

RECORDED = dict(np.load(Path(__file__).with_name("logits-3.npz")))
UNFINISHED = {"run/agent-bc": "finished/agent-bc", "robot/agent": "finished/agent"}


@pytest.fixture
def format_3(released, encoder, monkeypatch):
    encoder.rename("format-3/encoder")
    monkeypatch.chdir("format-3")
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("stored_fusion", None)


def computed(name, *arguments):
    return pkgutil.resolve_name(f"logits:{name}")(*arguments)


@pytest.mark.parametrize("folder", [name for name in RECORDED if not name.startswith("actions")])
def test_a_model_has_the_logits_that_it_had(folder, cli):
    if folder == "agents/own":
        cli("vouch", folder)
    found = computed("logits_of", Path(UNFINISHED.get(folder, folder)))
    np.testing.assert_allclose(found, RECORDED[folder], atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("name", ["continuous", "encoder", "learner"])
def test_an_agent_acts_as_it_did_without_the_rules_for_acting_and_again_once_it_is_saved(name):
    load_agent(f"agents/{name}").save("saved")
    for folder in (f"agents/{name}", "saved"):
        found = computed("actions_of", load_agent(folder))
        np.testing.assert_allclose(found, RECORDED[f"actions of {name}"], atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("folder", UNFINISHED)
def test_an_unfinished_training_opens_as_the_agent_that_it_had_become(folder):
    model, finished = open_agent(folder), open_agent(UNFINISHED[folder])
    for part in ("digest", "vocabulary", "policy", "observed", "text_length", "caption_length"):
        assert getattr(model, part) == getattr(finished, part), part


def test_a_robot_s_run_is_left_whole_and_its_demonstrations_train_today_s_agent(refusal):
    kept = {path: path.read_bytes() for path in Path("robot/agent").rglob("*") if path.is_file()}
    assert "retired" in refusal("lerobot", "train", "dataset", "--captioner", "dataset/captions.csv", "--out", "robot")
    assert all(path.read_bytes() == content for path, content in kept.items())
    network = NetworkConfig(vision_width=4, core_width=4, memory_width=0)
    train_agent("robot", "new", AgentConfig(network, OptimizerConfig(updates=1), lanes=2))
    model = open_agent("new")
    assert list(model.scalings) == list(Demonstrations(Path("robot/demonstrations")).ranges)
    np.testing.assert_allclose(model.ranges["action.2"], (0, 0.55))


def test_a_run_that_had_begun_no_agent_goes_on_with_today_s():
    assert Reproduce.defaults(["--out", "run"]).experiment.agent.network.fusion == "retired/parsing"
    for folder in Path("run").glob("agent-*"):
        shutil.rmtree(folder)
    config = Reproduce.defaults(["--out", "run"]).experiment
    assert (config.agent.network.fusion, config.captions.count) == ("parsing", 40)


def test_results_are_redrawn_and_not_replaced(cli, refusal):
    cli("report", "study")
    assert "| bc | 1 |" in Path("study/one/tables.md").read_text()
    command = json.loads(Path("study/one/results.json").read_text())["runs"][0]["command"]
    assert "Use another --out" in refusal(*command.split()[1:])
