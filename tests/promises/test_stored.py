"""What earlier releases stored opens whole. `make_format_1.py` and `make_format_2.py` made the files, with them."""

import json
import re
import shutil
from pathlib import Path

import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.labels import read_labels
from innerspeech.experiments.commands.run import Reproduce
from innerspeech.experiments.datasets.people import played_episodes

pytestmark = pytest.mark.usefixtures("released")
ROOTS = [Path("format-1"), Path()]


def stored(path):
    return json.loads(path.read_text())


def arguments(document):
    """Without the flags that did nothing."""
    return re.sub(r"--captioner.network.(fusion|core)-width 4", "", document["command"]).split()[1:]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_finished_run_reuses_every_stage_and_scores_as_it_did(cli):
    shutil.copytree("finished", "run", dirs_exist_ok=True)
    before, kept = stored(Path("run/results.json")), files(Path("run"))
    after = cli(*arguments(before), "--json")
    assert [path.name for path, content in kept.items() if path.read_bytes() != content] == ["results.json"]
    assert [after[part] for part in ("audit", "captioner")] == [before[part] for part in ("audit", "captioner")]
    # No rule holds back an unsure answer any more, so a question may fail sooner and in another way.
    for now, then in zip(after["rows"], before["rows"], strict=True):
        ending = dict.fromkeys(("failures", "mean_steps") if now["task"] == "ask_color" else ())
        assert now | ending == then | ending
    assert after["config"]["agent"]["network"]["fusion"] == "retired/parsing"


@pytest.mark.slow
@pytest.mark.parametrize("root", ROOTS)
def test_an_unfinished_run_is_left_whole(root, refusal, monkeypatch):
    monkeypatch.chdir(root)
    command = arguments(stored(Path("run/results.json")))
    Path("run/results.json").unlink()
    kept = {path: content for path, content in files(Path("run")).items() if path.name != "stage.json"}
    assert "unfinished training" in refusal(*command, "--conditions", "bc")
    assert kept.items() <= files(Path("run")).items()


@pytest.mark.parametrize(("root", "varied"), [(ROOTS[0], False), (ROOTS[1], True)])
def test_a_run_that_had_only_its_data_goes_on_with_that_and_today_s_networks(root, varied):
    for name in ("demonstrations", "captions"):
        shutil.copytree(root / "run" / name, Path("begun", name))
    config = Reproduce.defaults(["--out", "begun"]).experiment
    assert (config.demonstrations.varied, config.captions.count, config.agent.network.fusion) == (varied, 40, "parsing")


@pytest.mark.parametrize("root", ROOTS)
def test_a_study_s_results_are_not_replaced(root, refusal, monkeypatch):
    monkeypatch.chdir(root)
    kept = files(Path("study"))
    assert "Use another --out" in refusal(*arguments(stored(Path("study/one/results.json"))["runs"][0]))
    assert files(Path("study")) == kept


@pytest.mark.parametrize("root", ROOTS)
def test_results_are_redrawn(root, cli):
    for folder, table, row in (("run", "run", "| bc+cm | 1 |"), ("study", "study/one", "| bc | 1 |")):
        cli("report", root / folder)
        assert row in (root / table / "tables.md").read_text()


def test_labels_are_read_as_labels_and_as_a_caption_file(cli):
    assert [label["caption"] for label in read_labels(Path("format-1/labels/captions.jsonl"))] == ["a café table"]
    checked = cli("data", "check", "format-1/labels/captions.jsonl", "--images", "format-1/labels/images", "--json")
    assert (checked["images"], checked["captions"], checked["problems"]) == (1, 1, [])


def test_played_episodes_are_read():
    ((folder, record),) = played_episodes(Path("format-1/people"))
    assert (record["task"], record["object"], record["said"], record["steps"]) == ("ask_color", "drum", ["red"], 3)
    assert Demonstrations(folder).texts_in("speech") == ["", "red"]
