import sys
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The current folder holds what release 48c95a7 stored, and its folder `format-1` what 92e91bb did."""
    for name, folder in (("format-2", tmp_path), ("format-1", tmp_path / "format-1")):
        with tarfile.open(HERE / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for folder in (tmp_path, HERE):
        monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("stored_parts", None)
