"""Played episodes, summed up as rows of scores."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...envs.examiner import Examiner, Played, Trial
from ...envs.types import OUTCOMES, SUCCESS
from ..runtime.overlap import side_by_side
from ..training.models import TrainedAgent
from .intervals import mean_interval
from .playing import play
from .rows import Row


def summary_of(played: Sequence[Played], failures: Sequence[str] = Examiner.failures) -> Row:
    """`failures` are counted even if they never happened."""
    outcomes, _, rewards, steps = zip(*(episode.ending for episode in played), strict=True)
    counts = Counter(sorted(outcome for outcome in outcomes if outcome and outcome != OUTCOMES[SUCCESS]))
    return {
        "episodes": len(played),
        "reward": float(np.mean(rewards)),
        "interval": mean_interval(rewards),
        "failures": None if None in outcomes else dict.fromkeys(failures, 0) | counts,
        "mean_steps": float(np.mean(steps)),
    }


def row_of(examiner: Examiner, trial: Trial, played: Sequence[Played], seed: int) -> Row:
    about = {"task": trial.task, "object": trial.objects[0] if len(trial.objects) == 1 else "any other"}
    row = {"eval_seed": seed, **about, **summary_of(played, examiner.failures), **trial.changes}
    if trial.companion:
        taken = [episode.took_companion for episode in played]
        row |= {"lifted_companion": float(np.mean(taken)), "lifted_companion_interval": mean_interval(taken)}
    return row


def identity_of(model: TrainedAgent, environment: str) -> dict[str, Any]:
    """The fields of a row that say who was scored, and where."""
    return {**model.origin.to_json(), "environment": environment, "params_sha256": model.digest}


def _rows(examiner: Examiner, who: TrainedAgent | str, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
    pairs = zip(trials, play(examiner, who, trials, episodes, seed), strict=True)
    return [row_of(examiner, trial, played, seed) for trial, played in pairs]


def agent_rows(examiner: Examiner, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
    identity = identity_of(model, examiner.environment)
    return [identity | row for row in _rows(examiner, model, trials, episodes, seed)]


def baseline_rows(examiner: Examiner, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
    """What the world's scripts score in the same episodes."""
    return [
        {"policy": name} | row for name in examiner.scripts() for row in _rows(examiner, name, trials, episodes, seed)
    ]


def overlapped(examiner: Examiner, main: Callable[[], object], other: Callable[[], object]) -> None:
    """An environment that is stepped from Python may not be safe to use in two threads."""
    if examiner.is_compiled:
        side_by_side(main, other)
    else:
        main()
        other()
