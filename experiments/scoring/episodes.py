"""Scores an agent or a script in any environment, a step at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.ranges import Count, Seed
from ...envs.domain import Script
from ...envs.house.dm_adapter import Environment
from ...envs.house.settings import HOUSE
from ...envs.stepping import Ending, Stepper, check_actions, outcomes_of
from ...envs.types import OUTCOMES, SUCCESS, TIMEOUT
from ..config.settings import validated
from ..datasets.domains import BABYAI
from ..runtime.progress import progress
from ..training.models import TrainedAgent, open_agent
from .actor import Actor
from .intervals import mean_interval
from .senses import instruction_of, stacked
from .vectors import PATIENCE, check_texts_arrive, play_vector
from .views import check_view, drawn_by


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
        action = actor.choose(stacked(seen), np.array(starts))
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


def _recognised_vector(env: Any, actor: Actor) -> tuple[str, str]:
    """What a row calls it, and its task. Its copies cannot be wrapped any more, so it is scored as it is."""
    inner = env.unwrapped
    if isinstance(getattr(inner, "task", None), str) and type(inner).__module__.startswith("innerspeech."):
        return HOUSE, inner.task
    if not (makers := getattr(inner, "env_fns", None)):
        name = getattr(inner.spec, "id", type(inner).__name__)
        return name, name
    with closing(makers[0]()) as one:
        check_view(one, actor)
        return _recognised(one, actor.model)[1:]


def _play_copies(
    copies: Sequence[Any], actor: Actor, episodes: int, seeds: Sequence[int], naming: str | None
) -> Iterator[Ending]:
    lanes = list(map(Stepper, copies, seeds))
    check_actions(lanes[0].space, actor.model.movement, actor.model.ranges)

    def reset(lane: Stepper) -> None:
        for _ in range(PATIENCE):
            lane.reset()
            if naming is None or is_named(naming, str(instruction_of(actor.model, lane.observation))):
                return
        raise InputError(f"None of {PATIENCE:,} episodes began with an instruction that names {naming!r}.")

    return play(lanes, agent_chooser(actor), episodes, reset)


def evaluate(
    agent: Actor | str | Path, env: Any, episodes: int = 1000, seed: int = 0, *, naming: str | None = None
) -> dict[str, Any]:
    """Scores an actor, or the agent that `load_agent` would give, in a dm_env or Gymnasium environment.

    `env` may also be a list of copies, or a Gymnasium vector environment, which are faster. `seed` decides the agent's
    sampling, and a Gymnasium environment's first reset. With `naming`, episodes whose first instruction lacks that
    word are skipped. Returns a row with the mean `reward` and its 95% `interval`.
    """
    episodes, seed = validated(Count, episodes, "episodes"), validated(Seed, seed, "seed")
    if not isinstance(agent, Actor | str | Path):
        raise InputError(f"agent must come from load_agent, or be an agent's folder, and is a {type(agent).__name__}.")
    actor = Actor(agent.model if isinstance(agent, Actor) else open_agent(agent), seed, strict=False)
    model, given = actor.model, env if isinstance(env, list | tuple) and env else [env]
    # People record a dataset from seeds such as 0 or 42, so its agent is scored from ones that nobody would choose.
    seeds = lane_seeds(seed, len(given)) if model.observed.text or len(given) > 1 else [seed]
    if hasattr(env, "num_envs"):
        check_texts_arrive(env)
        check_actions(env.single_action_space, model.movement, model.ranges)
        environment, task = _recognised_vector(env, actor)
        endings = play_vector(env, actor, episodes, seeds[0], naming)
    else:
        copies, (environment, *_), (task, *_) = zip(*(_recognised(each, model) for each in given), strict=True)
        endings = _play_copies(copies, actor, episodes, seeds, naming)
        check_view(copies[0], actor)
    summary = summary_of(endings, episodes, task)
    return identity_of(model, environment) | {"eval_seed": seed, "task": task, "object": naming, **summary}
