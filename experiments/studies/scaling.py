"""The study `scaling`, with the labels, methods and seeds that a command names."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from ...agents.config import Method
from ...data.errors import InputError
from ...data.files import well_formed
from ..config.schema import HOUSE, Experiment
from ..config.settings import differences, to_json
from ..config.stored import read_settings
from ..reproduction.begun import RESULTS
from .grids import Study, read_study

NAME, COUNT, METHOD = "scaling", "captions.count", "captioner.method"


def scaling_study(
    base: Experiment, labels: Sequence[int], methods: Sequence[Method], seeds: Sequence[int], out: Path
) -> Study:
    """The cells that `out` already has are kept."""
    if base.environment != HOUSE:
        raise InputError(
            "The curves are of colour-object accuracy, which only the house measures. Leave out --environment."
        )
    novel = base.captions.novel * len(base.demonstrations.held_out)
    if min(labels) <= novel:
        raise InputError(f"Each of --labels must be above {novel}, the captions that name a held-out object.")
    points = []
    if (path := out / NAME / RESULTS).exists():
        with well_formed(path):
            configs = [run["config"] for run in read_settings(path, "runs")["runs"]]
            points = [(each["seed"], each["captions"]["count"], each["captioner"]["method"]) for each in configs]
        changes = {change for each in configs for change in differences(each, to_json(base))}
        if others := sorted(each for each in changes if each.split()[0] not in (COUNT, METHOD, "seed", "conditions")):
            raise InputError(f"{path} was made with other settings: {'; '.join(others)}. Use another --out.")
    points += itertools.product(seeds, [count - novel for count in labels], methods)
    cells = [{COUNT: count, METHOD: method, "seeds": [seed]} for seed, count, method in dict.fromkeys(points)]
    return read_study(NAME, base, {"preset": base.preset, "grid": {}, "cells": cells})
