"""What the commands share."""

import argparse
import inspect
import json
import re
import sys
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import Annotated, Any, TypeVar

import tyro

from ..config import presets
from ..config.schema import Experiment

T = TypeVar("T")
Unprefixed = Annotated[T, tyro.conf.arg(name="")]
Flag = Annotated[bool, tyro.conf.FlagCreatePairsOff]


def peek(options: Sequence[str], name: str) -> str | None:
    """The value of one flag, before all are parsed: it decides what the others' defaults are."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", dest="value", nargs="?")
    return parser.parse_known_args(options)[0].value


def chosen_preset(options: Sequence[str], default: str | None) -> Experiment:
    """The preset that the options name, suited to their environment. Without a default, that environment decides."""
    name, environment = peek(options, "preset") or default, peek(options, "environment")
    if environment is None:
        return presets.preset(name or "quick")
    from ..datasets.domains import preset  # which needs JAX

    with prints_aside():
        return preset(name, environment)


def named_settings(options: Sequence[str]) -> tuple[str, ...]:
    """The dotted names of the settings that the options give, however a flag is spelt."""
    flags = (option[2:].partition("=")[0].replace("-", "_") for option in options if option.startswith("--"))
    return tuple(re.sub(r"\bno_", "", flag) for flag in flags)


def short_help(name: str, command: Any) -> str:
    """For a command with hundreds of flags: its `MAIN_FLAGS`, which map each to its meaning."""
    flags = command.MAIN_FLAGS | {"--help-all": "Show every flag."}
    lines = [
        textwrap.fill(text, 110, initial_indent=f"  {flag:<40}", subsequent_indent=" " * 42)
        for flag, text in flags.items()
    ]
    return "\n".join([f"usage: innerspeech {name} [OPTIONS]", "", inspect.cleandoc(command.__doc__), "", *lines])


def prints_aside() -> AbstractContextManager[Any]:
    """Standard output is for the result, whatever a user's environment prints."""
    return redirect_stdout(sys.stderr)


def show(value: Any, as_json: bool, summary: str) -> None:
    print(json.dumps(value, indent=1) if as_json else summary)
