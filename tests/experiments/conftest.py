import json

import pytest


@pytest.fixture(scope="session")
def smoke(innerspeech, tmp_path_factory):
    """The folder of a finished `smoke` run, which no test may change."""
    folder = tmp_path_factory.mktemp("smoke")
    run = innerspeech("reproduce", "--preset", "smoke", "--out", folder, "--json")
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == json.loads((folder / "results.json").read_text())
    return folder
