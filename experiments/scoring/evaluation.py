"""Scores policies on the house's tasks, in houses that training never saw."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...envs.house.playing import house_player
from ...envs.house.scripted import Baseline
from ...envs.house.settings import HOUSE
from ...envs.house.world import World
from ...envs.rollout import Episode, Player, Policy
from ...envs.types import OUTCOMES, SUCCESS, WRONG_OBJECT
from ..runtime import hosts
from ..runtime.progress import progress
from ..training.models import TrainedAgent
from .acting import AgentPolicy
from .episodes import identity_of
from .intervals import wilson_interval
from .rows import Trial
from .trials import INSTRUCTION, beginning, instruction_of, is_reworded, queue_of

COMPANION = 1  # its index among the things


class Outcomes(NamedTuple):
    """Of each episode of a trial."""

    outcome: np.ndarray
    held: np.ndarray
    steps: np.ndarray


@cache
def _player(world: World, policy: Policy) -> Player:
    return house_player(world, policy, beginning(world))


def instructions_of(world: World, trial: Trial, episodes: int, seed: int) -> list[str]:
    """For each episode of a reworded trial."""
    states = _player(world, Baseline(world)).first_states(queue_of(world, [trial], episodes, seed))
    return [instruction_of(world, trial, state, seed, episode) for episode, state in enumerate(states)]


def play_trials(
    world: World, policy: Policy, params: Any, trials: Sequence[Trial], episodes: int, seed: int, label: str
) -> list[Outcomes]:
    """All trials share one queue, so that lanes fall idle only once."""
    queue = queue_of(world, trials, episodes, seed)
    if isinstance(policy, AgentPolicy):  # a script reads the goal, and not the text
        numbers: dict[str, int] = {}
        for rows, trial in zip(np.split(queue, len(trials)), trials, strict=True):
            if is_reworded(trial):
                texts = instructions_of(world, trial, episodes, seed)
                rows[:, INSTRUCTION] = [len(world.phrases) + numbers.setdefault(text, len(numbers)) for text in texts]
        policy = replace(policy, more_phrases=tuple(numbers))
    return play_queue(world, policy, params, queue, len(trials), label)


def play_queue(world: World, policy: Policy, params: Any, queue: np.ndarray, parts: int, label: str) -> list[Outcomes]:
    """Of each of the queue's equal `parts`. Hosts take turns at its episodes."""
    mine = np.array(hosts.my_turns(len(queue)), int)
    results = np.zeros((len(queue), len(Outcomes._fields)), np.int32)
    with progress(f"Evaluating {label}", len(mine)) as advance:
        for episode in _player(world, policy).play(queue[mine], params):
            results[mine[episode.number]] = episode.outcome, episode.steps["held"][-1], len(episode.steps)
            advance(1)
    return [Outcomes(*rows.T) for rows in hosts.gather(results).sum(axis=0).reshape(parts, -1, len(Outcomes._fields))]


def filmed_episodes(world: World, model: TrainedAgent, trials: Sequence[Trial], count: int, seed: int) -> list[Episode]:
    """The first of each trial, in order."""
    player = _player(world, AgentPolicy(model, world, filmed=True))
    return sorted(player.play(queue_of(world, trials, count, seed), model.weights), key=lambda episode: episode.number)


def summary_of_trial(trial: Trial, outcomes: Outcomes, seed: int) -> dict[str, Any]:
    counts, episodes = np.bincount(outcomes.outcome, minlength=len(OUTCOMES)).tolist(), len(outcomes.outcome)
    summary = {
        "eval_seed": seed,
        "task": trial.task,
        "object": trial.objects[0] if len(trial.objects) == 1 else "any other",
        "episodes": episodes,
        "reward": counts[SUCCESS] / episodes,
        "interval": wilson_interval(counts[SUCCESS], episodes),
        "failures": dict(zip(OUTCOMES[SUCCESS + 1 :], counts[SUCCESS + 1 :], strict=True)),
        "mean_steps": float(outcomes.steps.mean()),
        **trial.changes,
    }
    if trial.companion:
        lifted = int(((outcomes.outcome == WRONG_OBJECT) & (outcomes.held == COMPANION)).sum())
        summary |= {
            "lifted_companion": lifted / episodes,
            "lifted_companion_interval": wilson_interval(lifted, episodes),
        }
    return summary


def baseline_rows(world: World, trials: Sequence[Trial], episodes: int, seed: int) -> list[dict[str, Any]]:
    """What the demonstrator and chance score in the same episodes."""
    rows = []
    for name in ("demonstrator", "chance"):
        results = play_trials(world, Baseline(world), name == "chance", trials, episodes, seed, name)
        rows += [{"policy": name, **summary_of_trial(*pair, seed)} for pair in zip(trials, results, strict=True)]
    return rows


def agent_rows(
    world: World, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int
) -> list[dict[str, Any]]:
    results = play_trials(
        world, AgentPolicy(model, world), model.weights, trials, episodes, seed, model.origin.condition
    )
    identity = identity_of(model, HOUSE)
    return [identity | summary_of_trial(*pair, seed) for pair in zip(trials, results, strict=True)]
