"""Scores an agent or a script in any environment, a step at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.ranges import Count, Seed
from ...envs.domain import Script
from ...envs.house.dm_adapter import Environment
from ...envs.house.settings import HOUSE
from ...envs.stepping import Ending, Stepper, outcomes_of
from ...envs.types import OUTCOMES, SUCCESS, TIMEOUT
from ..config.settings import validated
from ..datasets.domains import BABYAI
from ..runtime.progress import progress
from ..training.models import TrainedAgent, open_agent
from .actor import Actor
from .intervals import mean_interval
from .views import check_view, drawn_by

PATIENCE = 2000  # episodes in a row whose instruction lacks the word that is to be scored


class Chooser(Protocol):
    def __call__(self, lanes: Sequence[Stepper], playing: Sequence[int]) -> list[Any]:
        """An action for each lane that is `playing`."""


def lane_seeds(seed: int, lanes: int) -> list[int]:
    return (np.random.SeedSequence(seed).generate_state(lanes) % 2**31).tolist()


def agent_chooser(actor: Actor) -> Chooser:
    def choose(lanes: Sequence[Stepper], playing: Sequence[int]) -> list[Any]:
        # An idle lane is shown a playing one's frame, so that the batch keeps its shape.
        seen = [actor.see(lanes[index if index in playing else playing[0]].observation) for index in range(len(lanes))]
        starts = [index in playing and lane.steps == 0 for index, lane in enumerate(lanes)]
        images, texts = zip(*seen, strict=True)
        action = actor.choose(np.stack(images), texts, np.array(starts))
        return [lanes[index].action_of({name: part[index] for name, part in action.items()}) for index in playing]

    return choose


def script_chooser(script: Script) -> Chooser:
    running: dict[int, Iterator[Any]] = {}

    def choose(lanes: Sequence[Stepper], playing: Sequence[int]) -> list[Any]:
        running.update({index: script(lanes[index].env) for index in playing if lanes[index].steps == 0})
        return [next(running[index]) for index in playing]

    return choose


def play(
    lanes: Sequence[Stepper], choose: Chooser, episodes: int, reset: Callable[[Stepper], None] = Stepper.reset
) -> Iterator[Ending]:
    """Each lane plays an even share, so that short episodes are not favoured and everyone gets the same ones."""
    left = [len(range(index, episodes, len(lanes))) for index in range(len(lanes))]
    for lane in lanes[:episodes]:
        reset(lane)
    while playing := [index for index, count in enumerate(left) if count]:
        for index, action in zip(playing, choose(lanes, playing), strict=True):
            if ending := lanes[index].step(action):
                yield ending
                left[index] -= 1
                if left[index]:
                    reset(lanes[index])


def summary_of(endings: Iterator[Ending], episodes: int, label: str) -> dict[str, Any]:
    ended = []
    with progress(f"Evaluating {label}", episodes) as advance:
        for ending in endings:
            ended.append(ending)
            advance(1)
    outcomes, rewards = outcomes_of(ended), [ending.reward for ending in ended]
    failures = Counter(sorted(outcome for outcome in outcomes if outcome and outcome != OUTCOMES[SUCCESS]))
    return {
        "episodes": episodes,
        "reward": float(np.mean(rewards)),
        "interval": mean_interval(rewards),
        "failures": None if None in outcomes else dict(failures) | {OUTCOMES[TIMEOUT]: failures[OUTCOMES[TIMEOUT]]},
        "mean_steps": float(np.mean([ending.steps for ending in ended])),
    }


def identity_of(model: TrainedAgent, environment: str) -> dict[str, Any]:
    """The fields of a row that say who was scored, and where."""
    return {**model.origin.to_json(), "environment": environment, "params_sha256": model.digest}


def _recognised(env: Any, model: TrainedAgent) -> tuple[Any, str, str]:
    """The environment as it is to be scored, what a row calls it, and its task."""
    inner, spec = getattr(env, "unwrapped", env), getattr(env, "spec", None)
    name, ancestry = getattr(spec, "id", type(inner).__name__), [cls.__module__ for cls in type(inner).__mro__]
    if "minigrid.minigrid_env" in ancestry:
        from ...envs.babyai.levels import for_agent

        drawn = for_agent(env, model.width, drawn_by(model), model.observed.opening)
        return drawn, BABYAI if any(".babyai." in module for module in ancestry) else name, name
    if isinstance(inner, Environment) or name.startswith("innerspeech/"):
        return env, HOUSE, inner.task
    return env, name, name


def evaluate(
    agent: Actor | str | Path, env: Any, episodes: int = 1000, seed: int = 0, *, naming: str | None = None
) -> dict[str, Any]:
    """Scores an actor, or the agent that `load_agent` would give, in a dm_env or Gymnasium environment.

    `seed` decides the agent's sampling, and a Gymnasium environment's first reset. With `naming`, episodes whose
    first instruction lacks that word are skipped. Returns a row with the mean `reward` and its 95% `interval`.
    """
    episodes, seed = validated(Count, episodes, "episodes"), validated(Seed, seed, "seed")
    if not isinstance(agent, Actor | str | Path):
        raise InputError(f"agent must come from load_agent, or be an agent's folder, and is a {type(agent).__name__}.")
    actor = Actor(agent.model if isinstance(agent, Actor) else open_agent(agent), seed)
    env, environment, task = _recognised(env, actor.model)
    # People record a dataset from seeds such as 0 or 42, so its agent is scored from one that nobody would choose.
    lane = Stepper(env, lane_seeds(seed, 1)[0] if actor.model.observed.keys else seed)
    lane.check_actions(actor.model.movement, actor.model.ranges)
    check_view(env, actor)

    def reset(lane: Stepper) -> None:
        for _ in range(PATIENCE):
            lane.reset()
            if naming is None or is_named(naming, str(actor.see(lane.observation)[1])):
                return
        raise InputError(f"None of {PATIENCE:,} episodes of {task} began with an instruction that names {naming!r}.")

    summary = summary_of(play([lane], agent_chooser(actor), episodes, reset), episodes, task)
    return identity_of(actor.model, environment) | {"eval_seed": seed, "task": task, "object": naming, **summary}
