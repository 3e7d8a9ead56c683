"""Scores an agent in any environment that a user gives it."""

from contextlib import closing
from pathlib import Path
from typing import Any

from ...data.errors import InputError
from ...data.ranges import Count, Seed
from ...envs.stepping import check_actions
from ..config.settings import validated
from ..datasets.domains import recognised
from ..words.opening import open_agent
from .actor import Actor
from .lanes import Copies, Lanes, Vector, check_texts_arrive, lane_seeds
from .playing import agent_step, play_stepped
from .scores import identity_of, summary_of
from .views import check_view


def _recognised_vector(env: Any, actor: Actor) -> tuple[str, str]:
    """What a row calls it, and its task. Its copies cannot be wrapped any more, so it is scored as it is."""
    if not (makers := getattr(env.unwrapped, "env_fns", None)):
        return recognised(env.unwrapped, actor.model)[1:]
    with closing(makers[0]()) as one:
        check_view(one, actor)
        return recognised(one, actor.model)[1:]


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
    lanes: Lanes
    if hasattr(env, "num_envs"):
        check_texts_arrive(env)
        check_actions(env.single_action_space, model.movement, model.ranges)
        environment, task = _recognised_vector(env, actor)
        lanes = Vector(env, seeds[0], naming)
    else:
        envs, (environment, *_), (task, *_) = zip(*(recognised(each, model) for each in given), strict=True)
        lanes = copies = Copies(envs, seeds, naming)
        check_actions(copies.steppers[0].space, model.movement, model.ranges)
        check_view(envs[0], actor)
    summary = summary_of(play_stepped(agent_step(actor, lanes), len(lanes), episodes, f"Evaluating {task}"))
    return identity_of(model, environment) | {"eval_seed": seed, "task": task, "object": naming, **summary}
