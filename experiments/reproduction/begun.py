"""The config with which a run began. It resumes from that, whatever its preset has come to mean since."""

from pathlib import Path

from ...agents.config import RETIRED
from ...data.files import SETTINGS_FORMAT, well_formed, write_document
from ..config.checks import code_named
from ..config.schema import Experiment
from ..config.settings import changed, from_json, to_json
from ..config.stored import check_stored_code, read_settings

CONFIG, RESULTS = "config.json", "results.json"


def _from_stages(out: Path, usual: Experiment) -> Experiment:
    """Formats 1 and 2 kept settings only with each stage. What none had reached yet is as in `usual`."""
    # Each overrules those before it, since a condition's stage has the losses that it leaves out switched off.
    agents = sorted(out.glob("agent-*/stage.json"), key=lambda path: len(path.parent.name.partition("+")[2]))
    paths = [
        *agents,
        *(out / name / "stage.json" for name in ("demonstrations", "captions", "captioner", "inner-speech")),
    ]
    for path in filter(Path.exists, paths):
        settings = read_settings(path, "settings")["settings"]
        with well_formed(path):
            usual = changed(usual, {name: value for name, value in settings.items() if name in vars(usual)})
    return usual


def config_in(path: Path) -> Experiment:
    """Of a run's config or its results."""
    stored = read_settings(path, "config")["config"]
    with well_formed(path):
        return from_json(Experiment, stored)


def has_begun(out: Path) -> bool:
    return any(out.glob("*/stage.json"))


def stored_config(out: Path, usual: Experiment) -> Experiment:
    """`usual` if no run has begun in `out`."""
    if not has_begun(out):
        return usual
    path = next(filter(Path.exists, (out / CONFIG, out / RESULTS)), None)
    config = config_in(path) if path else _from_stages(out, usual)
    if not set(code_named(config)) <= set(code_named(usual)):
        check_stored_code(config, out, config.agent.network.predates_format_3)
    if not (config.agent.network.predates_format_3 or any(out.glob("agent-*"))):  # today's agent can take its data
        return changed(config, {"agent.network.fusion": config.agent.network.fusion.removeprefix(RETIRED)})
    return config


def store_config(out: Path, config: Experiment) -> None:
    """Only as the run begins, so that a flag of a later command holds for that command alone."""
    if not (has_begun(out) and (out / CONFIG).exists()):
        write_document(out / CONFIG, {"format": SETTINGS_FORMAT, "config": to_json(config)})
