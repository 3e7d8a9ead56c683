"""Opens stored documents that hold settings. What an earlier release wrote is brought up to date here."""

from pathlib import Path
from typing import Any

from ...data.demonstrations import Demonstrations
from ...data.files import well_formed
from ...data.observations import Observed
from ...data.own_code import check_allowed
from ...legacy.imports import observed_in
from ...legacy.migrate import read_current, was_set_up
from .checks import code_named
from .schema import Experiment
from .settings import from_json

STAGE_FILE = "stage.json"


def read_settings(path: Path, *required: str) -> dict[str, Any]:
    """A model's card, a stage's record, a config or results."""
    return read_current(path, *required)


def record_of(folder: Path) -> dict[str, Any]:
    """The `settings` and `inputs` that made a stage. Both are empty if the folder is no stage."""
    path = folder / STAGE_FILE
    return {"settings": {}, "inputs": {}} | (read_current(path, "settings") if path.exists() else {})


def config_in(path: Path) -> Experiment:
    """Of a run's config or its results."""
    stored = read_current(path, "config")["config"]
    with well_formed(path):
        return from_json(Experiment, stored)


def observed_of(data: Demonstrations) -> Observed:
    return from_json(Observed, observed_in(data))


def check_stored_code(stored: Any, folder: Path, is_retired: bool) -> None:
    """Before anything that was read from `folder` may import what it names."""
    for name in code_named(stored):
        if not (is_retired and was_set_up(name, folder)):
            check_allowed(name, folder)
