"""The `innerspeech` command. Each subcommand is a dataclass that imports what is heavy only when it runs."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import tyro

from ..data.errors import InputError
from ..data.places import local_folder
from .commands.bench import Bench
from .commands.browser import Label, Play
from .commands.captioner import Caption, ContrastiveLimit, DrawCaptioner, Scaling, TrainCaptioner
from .commands.datasets import LerobotExport, LerobotTrain, MinariExport, MinariTrain
from .commands.explain import Explain
from .commands.learner import ScoreLearner, TrainLearner
from .commands.options import named_settings, short_help
from .commands.run import Demo, Evaluate, Reproduce
from .commands.studies import Ablate, Report
from .commands.teach import Teach
from .commands.user_data import DataCheck, Score
from .commands.vouch import Vouch
from .config.checks import check_settings
from .config.retired import check_command, check_options

COMMANDS: dict[str, Any] = {
    "reproduce": Reproduce,
    "evaluate": Evaluate,
    "explain": Explain,
    "demo": Demo,
    "ablate": Ablate,
    "report": Report,
    "bench": Bench,
    "label": Label,
    "play": Play,
    "teach": Teach,
    "learner train": TrainLearner,
    "learner score": ScoreLearner,
    "minari export": MinariExport,
    "minari train": MinariTrain,
    "lerobot export": LerobotExport,
    "lerobot train": LerobotTrain,
    "captioner train": TrainCaptioner,
    "captioner draw": DrawCaptioner,
    "captioner scaling": Scaling,
    "captioner limit": ContrastiveLimit,
    "caption": Caption,
    "data check": DataCheck,
    "score": Score,
    "vouch": Vouch,
}


def _usage() -> str:
    lines = [f"  {name:<20}{command.__doc__.splitlines()[0]}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: innerspeech COMMAND [OPTIONS]", "", *lines, "", "Each command takes --help."])


def _run(arguments: list[str]) -> None:
    name = next((name for name in COMMANDS if arguments[: len(name.split())] == name.split()), None)
    if name is None:
        if arguments and not {"-h", "--help"} & set(arguments):
            check_command(arguments[0])
            raise InputError(f"There is no command {' '.join(arguments[:2])!r}: choose from {', '.join(COMMANDS)}.")
        print(_usage())
        return
    command, options = COMMANDS[name], arguments[len(name.split()) :]
    check_options(name, named_settings(options))
    if {"-h", "--help"} & set(options) and hasattr(command, "MAIN_FLAGS"):
        return print(short_help(name, command))
    options = ["--help" if option == "--help-all" else option for option in options]
    # A command with presets takes its defaults from the one that the options name.
    defaults = {"default": command.defaults(options)} if hasattr(command, "defaults") else {}
    parsed = tyro.cli(command, args=options, prog=f"innerspeech {name}", **defaults)
    check_settings(parsed)
    if getattr(parsed, "out", None):
        local_folder(parsed.out)
    parsed.run()


def _describe(error: OSError) -> str:
    place = f": {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{place}. What was finished is kept: make room and run the same command again."
    return f"{error.strerror or error}{place}."


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack a caption's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    # JAX would take three quarters of a GPU at its first use, even in a process that only waits for workers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "" not in sys.path:  # as under `python -m`, so that package.module:Class may name a file in this folder
        sys.path.append("")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"innerspeech: {message}", file=sys.stderr)
            _run(list(sys.argv[1:] if arguments is None else arguments))
    except (InputError, OSError) as error:
        print(f"innerspeech: {_describe(error) if isinstance(error, OSError) else error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("innerspeech: interrupted. What was finished is kept.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
