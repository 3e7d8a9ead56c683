"""Studies: grids of experiments, declared in TOML. The built-in ones are files like a user's."""

import itertools
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...data.errors import InputError
from ...data.files import read_text
from ..config.checks import check_settings
from ..config.schema import Experiment
from ..config.settings import changed, flatten, to_json

BUILT_IN = Path(__file__).parent
FIELDS = ("description", "preset", "seeds", "settings", "cells", "grid", "claims")
MAX_RUNS = 10_000
CAPTIONER_ALONE = "captioner"  # in place of a condition


class Run(NamedTuple):
    """One seed of one cell: an experiment with a single condition, or with none if it ends with the captioner."""

    cell: str
    config: Experiment


class Claim(NamedTuple):
    text: str
    cells: tuple[str, ...]  # those that test it


class Study(NamedTuple):
    name: str
    description: str
    runs: tuple[Run, ...]
    axes: tuple[str, ...] = ()  # the settings that its grid varies
    claims: tuple[Claim, ...] = ()


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def _listed(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise InputError(f"{name} must be a list of at least one value.")
    return value


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a table of settings.")
    return dict(flatten(value))


def _label(settings: Mapping[str, Any]) -> str:
    named = [str(value) if name == "condition" else f"{name} = {value}" for name, value in settings.items()]
    return ", ".join(named)


def _runs(declared: dict[str, Any], base: Experiment) -> list[Run]:
    if unknown := set(declared) - set(FIELDS):
        raise InputError(f"A study has no field {min(unknown)}: use {', '.join(FIELDS)}.")
    if not {"cells", "grid"} & set(declared):
        raise InputError("A study needs cells, a grid, or both.")
    if declared.get("preset", base.preset) != base.preset:
        raise InputError(f"This study is for the preset {declared['preset']}, and not {base.preset}. Run it by itself.")
    common = {"condition": "bc+cm", "seeds": declared.get("seeds", [0])}
    common |= _table(declared.get("settings", {}), "settings")
    grid = {name: _listed(values, name) for name, values in _table(declared.get("grid", {}), "grid").items()}
    runs: list[Run] = []
    for cell in _listed(declared.get("cells", [{}]), "cells"):
        for values in itertools.product(*grid.values()):
            own, point = _table(cell, "Each cell"), dict(zip(grid, values, strict=True))
            label = own.pop("label", _label({name: value for name, value in own.items() if name != "seeds"}))
            label = ", ".join(filter(None, (str(label), _label(point)))) or common["condition"]
            settings = common | own | point
            if fixed := {"seed", "conditions", "preset"} & set(settings):
                raise InputError(f"A study cannot set {min(fixed)}: use seeds, condition, or --preset.")
            seeds, condition = _listed(settings.pop("seeds"), "seeds"), settings.pop("condition")
            settings["conditions"] = [] if condition == CAPTIONER_ALONE else [condition]
            runs += [Run(label, changed(base, settings | {"seed": seed})) for seed in seeds]
            if len(runs) > MAX_RUNS:
                raise InputError(f"A study may have at most {MAX_RUNS:,} runs.")
    names = set()
    for label, config in runs:
        check_settings(config)
        if (label, config.seed) in names:
            raise InputError(f"The cell {label!r} comes twice with seed {config.seed}.")
        names.add((label, config.seed))
    return runs


def _claim(declared: Any, runs: Collection[Run]) -> Claim:
    if not isinstance(declared, dict) or set(declared) != set(Claim._fields):
        raise InputError("Each claim needs a text and its cells, and nothing else.")
    cells, labels = _listed(declared["cells"], "A claim's cells"), list(dict.fromkeys(run.cell for run in runs))
    if unknown := [cell for cell in cells if cell not in labels]:
        raise InputError(f"A claim names the cell {unknown[0]!r}, and the study has {'; '.join(labels)}.")
    return Claim(str(declared["text"]), tuple(cells))


def _path_of(name_or_file: str) -> Path:
    return BUILT_IN / f"{name_or_file}.toml" if name_or_file in built_in_names() else Path(name_or_file)


def _declared(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None


def own_preset(name_or_file: str) -> str | None:
    """The preset that a study is written for, if it names one."""
    name = _declared(path).get("preset") if (path := _path_of(name_or_file)).is_file() else None
    return None if name is None else str(name)


def read_study(name_or_file: str, base: Experiment, fields: Mapping[str, Any] = {}) -> Study:
    """The runs of a built-in study or a file, as changes to `base`. `fields` take the place of the file's own."""
    if not (path := _path_of(name_or_file)).is_file():
        raise InputError(f"{name_or_file} is no file, and no study: choose from all, {', '.join(built_in_names())}.")
    if not re.fullmatch(r"\w[\w .+-]*", path.stem) or path.stem == "stages":
        raise InputError(f"A study's results go in a folder of its name, so rename {path}.")
    declared = _declared(path) | dict(fields)
    try:
        runs, axes = tuple(_runs(declared, base)), _table(declared.get("grid", {}), "grid").keys() - {"seeds"}
        claims = [_claim(each, runs) for each in _listed(declared["claims"], "claims")] if "claims" in declared else []
        return Study(path.stem, str(declared.get("description", "")), runs, tuple(sorted(axes)), tuple(claims))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def overruled(study: Study, base: Experiment, settings: Collection[str]) -> dict[str, list[str]]:
    """For each of the `settings`, the cells that give it another value than `base` does, if there are any."""
    asked = dict(flatten(to_json(base)))
    cells: dict[str, list[str]] = {}
    for cell, config in study.runs:
        for name, value in flatten(to_json(config)):
            if name in settings and value != asked[name] and cell not in cells.setdefault(name, []):
                cells[name].append(cell)
    return cells
