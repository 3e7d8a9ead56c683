"""What the commands share."""

import argparse
import json
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import tyro

from ..config.presets import preset
from ..config.schema import Experiment

T = TypeVar("T")
Unprefixed = Annotated[T, tyro.conf.arg(name="")]
Flag = Annotated[bool, tyro.conf.FlagCreatePairsOff]


def chosen_preset(options: Sequence[str], default: str = "quick") -> Experiment:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--preset", default=default, nargs="?", const=default)
    return preset(parser.parse_known_args(options)[0].preset)


def show(value: Any, as_json: bool, summary: str) -> None:
    print(json.dumps(value, indent=1) if as_json else summary)
