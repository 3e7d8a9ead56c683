"""What the commands share."""

import argparse
import dataclasses
import inspect
import itertools
import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from ..config.presets import preset
from ..config.schema import HOUSE, LATER_SETTINGS, CaptionerNetworkConfig, Experiment, OwnImagesConfig

T = TypeVar("T")
Unprefixed = Annotated[T, tyro.conf.arg(name="")]
Flag = Annotated[bool, tyro.conf.FlagCreatePairsOff]


def _is_of_first_release(out: Path) -> bool:
    """Whether a run or a study there was begun by it. Every later release records the setting `varied`."""
    patterns = ("demonstrations/stage.json", "stages/demonstrations-*/stage.json", "*/results.json")
    records = (path.read_bytes() for pattern in patterns for path in out.glob(pattern))
    return any(
        b'"step_limit"' in record and b'"held_out": [' in record and b'"varied":' not in record for record in records
    )


def chosen_preset(options: Sequence[str], default: str, usual_out: Callable[[str, object], Path]) -> Experiment:
    """The preset that the options name. `usual_out` is the folder for a preset and a seed, if they name none."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name, usual in (("preset", default), ("environment", HOUSE), ("seed", "0"), ("out", "")):
        parser.add_argument(f"--{name}", default=usual, nargs="?", const=usual)
    given = parser.parse_known_args(options)[0]
    out = Path(given.out or usual_out(given.preset, given.seed))
    return preset(given.preset, plain=given.environment != HOUSE or _is_of_first_release(out))


def named_settings(options: Sequence[str]) -> tuple[str, ...]:
    """The dotted names of the settings that the options give, however a flag is spelt."""
    flags = (option[2:].partition("=")[0].replace("-", "_") for option in options if option.startswith("--"))
    return tuple(re.sub(r"\bno_", "", flag) for flag in flags)


def split_idle_flags(command: type, options: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Takes out the flags that a captioner's network accepts and does not use. Returns them as changes to `command`."""
    groups = [f.name for f in dataclasses.fields(command) if isinstance(f.default, Experiment | OwnImagesConfig)]
    parser = argparse.ArgumentParser("innerspeech", "%(prog)s COMMAND [OPTIONS]", add_help=False, allow_abbrev=False)
    for group, name in itertools.product(groups, inspect.get_annotations(CaptionerNetworkConfig)):
        if name in LATER_SETTINGS:  # no release has offered these for a captioner
            continue
        spellings = {f"--captioner.network.{spelling}" for spelling in (name, name.replace("_", "-"))}
        kind = type(getattr(CaptionerNetworkConfig, name))
        parser.add_argument(*spellings, dest=f"{group}.captioner.network.{name}", type=kind, default=argparse.SUPPRESS)
    idle, others = parser.parse_known_args(options)
    return others, vars(idle)


def prints_aside() -> AbstractContextManager[Any]:
    """Standard output is for the result, whatever a user's environment prints."""
    return redirect_stdout(sys.stderr)


def show(value: Any, as_json: bool, summary: str) -> None:
    print(json.dumps(value, indent=1) if as_json else summary)
