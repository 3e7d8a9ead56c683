import json
import shutil

import filelock
import pytest

from innerspeech.experiments.config.presets import preset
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
    shutil.copytree(plain.baselines_path.parent, shared.baselines_path.parent)
    return tmp_path / "out"
