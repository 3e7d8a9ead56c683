import sys
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The current folder holds what release 48c95a7 stored. Its folder `format-1` has what 92e91bb did, and
    `format-3` what b18d8e2 did."""
    for name in ("format-2", "format-1", "format-3"):
        with tarfile.open(HERE / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path if name == "format-2" else tmp_path / name, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for folder in (tmp_path, HERE):
        monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("stored_parts", None)
