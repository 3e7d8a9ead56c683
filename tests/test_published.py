"""The docs say what the stored results say."""

import json
import re
from pathlib import Path

import pytest

from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.reports.redrawing import markdown_tables, with_tables
from innerspeech.experiments.studies.grids import read_study
from innerspeech.experiments.training.models import open_agent
from innerspeech.experiments.training.weights import params_sha256

ROOT = Path(__file__).parents[1]
DOCS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def published(study):
    return json.loads((ROOT / "results" / study / "results.json").read_text())


def test_the_tables_in_the_docs_match_the_results():
    tables, texts = markdown_tables(ROOT / "results"), {path: path.read_text() for path in DOCS}
    for path, text in texts.items():
        assert text == with_tables(text, tables, path), f"Run `make docs` to refresh {path.name}."
    shown = set(re.findall(r"<!-- table (\S+) -->", "".join(texts.values())))
    assert shown >= {name for name in tables if not name.endswith(("-details", "-swaps", "-captioners"))}


def test_every_published_score_is_of_the_full_evaluation():
    rows = [row for path in ROOT.glob("results/**/results.json") for row in json.loads(path.read_text())["rows"]]
    found = {(row.get("environment") == "tabletop", row["episodes"], row["eval_seed"]) for row in rows}
    assert found == {(False, 1000, 0), (True, 125, 0)}


@pytest.mark.parametrize("name", [path.parent.name for path in sorted(ROOT.glob("results/studies/*/results.json"))])
def test_a_published_study_has_every_run_on_one_preset(name):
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
    assert rows[-1]["params_sha256"] == params_sha256(open_agent(agent).params)


@pytest.mark.parametrize("path", DOCS, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text())
    assert [link for link in links if not (path.parent / link).exists()] == []
