import importlib
import json
import shutil
import sys
from pathlib import Path

import filelock
import pytest

from innerspeech.envs.house.domain import House
from innerspeech.envs.house.examiner import HouseExaminer
from innerspeech.experiments import DemonstrationConfig
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.datasets.collection import collect
from innerspeech.experiments.reproduction.pipeline import Pipeline
from innerspeech.experiments.runtime.workspace import Workspace


@pytest.fixture(scope="session")
def smoke(innerspeech, tmp_path_factory):
    """The folder of a finished `smoke` run, which no test may change. Parallel workers share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-") else base) / "smoke"
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (folder / "report.html").exists():
            run = innerspeech("reproduce", "--preset", "smoke", "--out", folder, "--json")
            assert run.returncode == 0, run.stderr
            assert json.loads(run.stdout) == json.loads((folder / "results.json").read_text())
    return folder


@pytest.fixture
def examiner(world):
    return HouseExaminer(House(world))


@pytest.fixture
def staged(smoke, tmp_path):
    """An output folder whose shared stages already hold the smoke run's."""
    plain, shared = (
        Pipeline(preset("smoke"), space) for space in (Workspace(smoke), Workspace(tmp_path / "out/stages", True))
    )
    for name in plain.stages:
        if plain.stages[name].folder.exists():
            shutil.copytree(plain.stages[name].folder, shared.stages[name].folder)
    for condition in plain.conditions:
        shutil.copytree(plain.agent_stage(condition).folder, shared.agent_stage(condition).folder)
    shutil.copytree(plain._baselines_stage.folder, shared._baselines_stage.folder)
    return tmp_path / "out"


@pytest.fixture
def shapes(monkeypatch):
    """The example's domain, which needs no compiling, and makes it importable as `own_environment`."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module("own_environment").Shapes()


@pytest.fixture
def shape_demonstrations(shapes, tmp_path):
    """Sixty episodes of one step, none of which asks for the ring."""
    collect(shapes, DemonstrationConfig(("ring",), episodes=60, episodes_per_shard=25), 0, tmp_path / "demonstrations")
    return tmp_path / "demonstrations"


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    """Writes a user's module `mine`, or edits it, and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "mine.py").write_text(source)
        sys.modules.pop("mine", None)
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    yield write
    sys.modules.pop("mine", None)
