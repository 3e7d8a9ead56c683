"""Episodes in which each step keeps what the agent saw, where it pointed and what it said."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...data.phrases import is_named
from ...envs.stepping import Stepper, check_actions, gymnasium_environment, outcomes_of
from ...envs.types import OUTCOMES
from ..reports.animation import MAX_FRAMES, Film, Still, film_of, house_stills, with_heat
from ..scoring.actor import Actor
from ..scoring.episodes import lane_seeds
from ..scoring.evaluation import filmed_episodes
from ..scoring.examiners import LANES, Examiner, HouseExaminer, trial_lanes
from ..scoring.senses import instruction_of, stacked

ROUNDS = 2  # of an episode in each lane, shared among the tasks
OWN_LANES, PATIENCE = 10, 300  # in a user's environment: its copies, and the resets in which a word must come up


class Watched(NamedTuple):
    outcome: str | None
    stills: list[Still]  # of its first steps
    heat: list[np.ndarray]  # of every step

    def film(self) -> Film:
        stills = [
            still._replace(image=with_heat(still.image, heat))
            for still, heat in zip(self.stills, self.heat, strict=False)
        ]
        return film_of(stills, len(self.heat), self.stills[-1].heard, self.outcome or "not known")


def watch(actor: Actor, examiner: Examiner, word: str, seed: int) -> list[Watched]:
    """Episodes of every task about the word."""
    model, trials = actor.model, examiner.trials_of(actor.model, None, word)
    rounds = -(-ROUNDS // len(trials))
    if not isinstance(examiner, HouseExaminer):
        return [each for trial in trials for each in _stepped(actor, trial_lanes(examiner.domain, trial, seed), rounds)]
    return [
        Watched(
            OUTCOMES[each.outcome], house_stills(examiner.world, model, each), [*actor.heat_of(each.steps["focus"])]
        )
        for each in filmed_episodes(examiner.world, model, trials, rounds * LANES, seed)
    ]


def watch_in(actor: Actor, environment: str, word: str, seed: int) -> list[Watched]:
    """Episodes of a user's Gymnasium environment whose instruction names the word. There may be none."""
    lanes = [Stepper(gymnasium_environment(environment), own) for own in lane_seeds(seed, OWN_LANES)]
    check_actions(lanes[0].space, actor.model.movement, actor.model.ranges)

    def reset(lane: Stepper) -> bool:
        for _ in range(PATIENCE):
            lane.reset()
            if is_named(word, str(instruction_of(actor.model, lane.observation))):
                return True
        return False

    return _stepped(actor, lanes, ROUNDS, reset)


def _reset(lane: Stepper) -> bool:
    lane.reset()
    return True


def _stepped(
    actor: Actor, lanes: list[Stepper], rounds: int, reset: Callable[[Stepper], bool] = _reset
) -> list[Watched]:
    """An episode in each lane, so many times over, for as long as each can be `reset`."""
    endings, episodes = list[Any](), list[Watched]()
    for _ in range(rounds):
        watched, ended = [Watched(None, [], []) for _ in lanes], [None] * len(lanes)
        if not all(map(reset, lanes)):
            break
        actor.reset()
        while not all(ended):
            ended = _step(actor, lanes, watched, ended)
        endings, episodes = endings + ended, episodes + watched
    for lane in lanes:
        lane.env.close()
    return [episode._replace(outcome=outcome) for episode, outcome in zip(episodes, outcomes_of(endings), strict=True)]


def _step(actor: Actor, lanes: list[Stepper], watched: list[Watched], ended: list) -> list:
    seen = stacked([actor.see(lane.observation) for lane in lanes])
    action = actor.choose(seen, np.zeros(len(lanes), bool))
    is_filmed = any(len(each.heat) < MAX_FRAMES for each, ending in zip(watched, ended, strict=True) if not ending)
    heat, inner, ended = actor.last_heat(), actor.inner_speech() if is_filmed else (), list(ended)
    for index in (index for index, ending in enumerate(ended) if not ending):
        if len(watched[index].heat) < MAX_FRAMES:
            still = Still(seen.image[index].copy(), str(seen.text[index]), inner[index], action["text"][index])
            watched[index].stills.append(still)
        watched[index].heat.append(heat[index])
        ended[index] = lanes[index].step(lanes[index].action_of({name: part[index] for name, part in action.items()}))
    return ended
