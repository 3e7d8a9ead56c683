"""The docs say what the stored results say."""

import json
import re
import runpy
from pathlib import Path

import pytest

from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.reports.redrawing import markdown_tables, with_tables
from innerspeech.experiments.studies.grids import built_in_names, read_study
from innerspeech.experiments.training.weights import params_sha256
from innerspeech.experiments.words.opening import open_agent

ROOT = Path(__file__).parents[1]
DOCS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ROBOT_CELLS = runpy.run_path(str(ROOT / "examples/optional/robot_studies.py"))["CELLS"]


def published(study):
    return json.loads((ROOT / "results" / study / "results.json").read_text())


def test_the_tables_in_the_docs_match_the_results():
    tables, texts = markdown_tables(ROOT / "results"), {path: path.read_text() for path in DOCS}
    for path, text in texts.items():
        assert text == with_tables(text, tables, path), f"Run `make docs` to refresh {path.name}."
    shown = set(re.findall(r"<!-- table (\S+) -->", "".join(texts.values())))
    repeats = ("-details", "-swaps", "-captioners", "studies/paper")  # whose cells the other studies show
    assert shown >= {name for name in tables if not name.endswith(repeats)}


def test_every_published_score_is_of_the_full_evaluation():
    rows = [row for path in ROOT.glob("results/**/results.json") for row in json.loads(path.read_text())["rows"]]
    fewer = {"tabletop": {25, 125}, "Panda": {25, 100}, "PushT": {500}}
    assert all(row["episodes"] in fewer.get(row.get("environment"), {1000}) for row in rows)
    assert {row["eval_seed"] for row in rows} == {0}


@pytest.mark.parametrize("name", ROBOT_CELLS)
def test_a_published_study_of_a_dataset_has_every_run(name):
    declared = {(label, seed) for label, cell in ROBOT_CELLS[name].items() for seed in cell.seeds}
    assert {(run["cell"], run["seed"]) for run in published(f"studies/{name}")["runs"]} == declared


@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_study_is_published_with_every_run_on_one_preset(name):
    results = published(f"studies/{name}")
    (preset_name,) = {run["config"]["preset"] for run in results["runs"]}
    declared = {(cell, config.seed) for cell, config in read_study(name, preset(preset_name)).runs}
    assert {(run["cell"], run["seed"]) for run in results["runs"]} == declared


@pytest.mark.parametrize(
    ("agent", "study"),
    [
        ("pretrained", "studies/robustness"),
        ("pretrained-learner", "learner"),
        ("pretrained-babyai", "studies/babyai"),
        ("pretrained-tabletop", "studies/tabletop"),
    ],
)
def test_the_shipped_weights_are_the_published_ones(agent, study):
    rows = [row for row in published(study)["rows"] if (row["condition"], row["seed"]) == ("bc+cm", 0)]
    assert rows[0]["params_sha256"] == params_sha256(open_agent(agent).params)


@pytest.mark.parametrize("path", DOCS, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text())
    assert [link for link in links if not (path.parent / link).exists()] == []
