"""The config with which a run began. It resumes from that, whatever its preset has come to mean since."""

from dataclasses import replace
from pathlib import Path

from ...data.files import SETTINGS_FORMAT, well_formed, write_document
from ...legacy.migrate import read_current
from ..config.schema import Experiment
from ..config.settings import changed, from_json, to_json

CONFIG, RESULTS = "config.json", "results.json"


def _from_stages(out: Path, usual: Experiment) -> Experiment | None:
    """Formats 1 and 2 kept settings only with each stage. What none had reached yet is as in `usual`."""
    # Each overrules those before it, since a condition's stage has the losses that it leaves out switched off.
    agents = sorted(out.glob("agent-*/stage.json"), key=lambda path: len(path.parent.name.partition("+")[2]))
    paths = [
        *agents,
        *(out / name / "stage.json" for name in ("demonstrations", "captions", "captioner", "inner-speech")),
    ]
    if not (paths := [path for path in paths if path.exists()]):
        return None
    for path in paths:
        settings = read_current(path, "settings")["settings"]
        with well_formed(path):
            usual = changed(usual, {name: value for name, value in settings.items() if name in vars(usual)})
    return usual


def stored_config(out: Path, usual: Experiment) -> Experiment | None:
    """None if no run has begun in `out`."""
    for path in (out / CONFIG, out / RESULTS):
        if path.exists() and "conditions" in (stored := read_current(path).get("config", {})):
            with well_formed(path):
                return from_json(Experiment, stored)
    return _from_stages(out, usual)


def store_config(out: Path, config: Experiment) -> None:
    """Another way to score the same agents holds for one command, and is not stored."""
    if (out / CONFIG).exists() and (stored := stored_config(out, config)):
        scoring = {name: getattr(stored, name) for name in ("conditions", "acting", "evaluation")}
        if replace(config, **scoring) == stored:
            return
    write_document(out / CONFIG, {"format": SETTINGS_FORMAT, "config": to_json(config)})
