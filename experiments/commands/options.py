"""What the commands share."""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import tyro

from ..config import Experiment
from ..presets import preset

T = TypeVar("T")
Unprefixed = Annotated[T, tyro.conf.arg(name="")]
Flag = Annotated[bool, tyro.conf.FlagCreatePairsOff]


def chosen_preset(options: Sequence[str], default: str = "quick") -> Experiment:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--preset", default=default, nargs="?", const=default)
    return preset(parser.parse_known_args(options)[0].preset)


def show(value: Any, as_json: bool, summary: str) -> None:
    """What the terminal's encoding lacks, such as a caption's accents, is written as escapes."""
    text, encoding = json.dumps(value, indent=1) if as_json else summary, sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
