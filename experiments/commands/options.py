"""What the commands share."""

import argparse
import dataclasses
import inspect
import itertools
import json
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import Annotated, Any, TypeVar

import tyro

from ..config.presets import preset
from ..config.schema import CaptionerNetworkConfig, Experiment, OwnImagesConfig

T = TypeVar("T")
Unprefixed = Annotated[T, tyro.conf.arg(name="")]
Flag = Annotated[bool, tyro.conf.FlagCreatePairsOff]


def chosen_preset(options: Sequence[str], default: str = "quick") -> Experiment:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--preset", default=default, nargs="?", const=default)
    return preset(parser.parse_known_args(options)[0].preset)


def split_idle_flags(command: type, options: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Takes out the flags that a captioner's network accepts and does not use. Returns them as changes to `command`."""
    groups = [f.name for f in dataclasses.fields(command) if isinstance(f.default, Experiment | OwnImagesConfig)]
    parser = argparse.ArgumentParser("innerspeech", "%(prog)s COMMAND [OPTIONS]", add_help=False, allow_abbrev=False)
    for group, name in itertools.product(groups, inspect.get_annotations(CaptionerNetworkConfig)):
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
