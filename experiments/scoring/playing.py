"""Plays episodes, compiled or stepped as the world offers. Scores, films and explanations read what this returns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from ...envs.examiner import MOST_STILLS, Batch, Contestant, Examiner, Played, Still, Trial
from ...envs.stepping import Ending, check_actions, outcomes_of
from ...envs.types import OUTCOMES
from ..runtime import hosts
from ..runtime.progress import progress
from ..training.models import TrainedAgent
from .actor import Actor
from .lanes import Copies, Lanes, lane_seeds

LANES = 20  # fixed, since each has its own seed

Step = Callable[[np.ndarray], Iterator[tuple[int, Played]]]
"""Steps the lanes that are flagged, and yields each one whose episode has ended."""


def contestant_of(model: TrainedAgent) -> Contestant:
    return Contestant(model.policy, model.weights, model.hear, model.vocabulary.decode, model.vocabulary.words)


def agent_step(actor: Actor, lanes: Lanes, filmed: bool = False) -> Step:
    films, peaks = [list[Still]() for _ in range(len(lanes))], np.zeros(len(lanes))

    def step(playing: np.ndarray) -> Iterator[tuple[int, Played]]:
        seen, first = lanes.see(actor.model, playing)
        action = actor.choose(seen, first)
        if filmed:
            heat, short = actor.last_heat(), [i for i in np.flatnonzero(playing) if len(films[i]) < MOST_STILLS]
            inner, peaks[:] = actor.inner_speech() if short else (), np.maximum(peaks * ~first, heat.max(axis=(1, 2)))
            for i in short:
                films[i].append(Still(seen.image[i].copy(), heat[i], str(seen.text[i]), inner[i], action["text"][i]))
        for lane, ending in lanes.step(action, playing):
            yield lane, Played(ending, stills=films[lane], peak_heat=float(peaks[lane]))
            films[lane] = []

    return step


def play_stepped(step: Step, lanes: int, episodes: int, label: str) -> list[Played]:
    """Each lane plays an even share, so that short episodes are not favoured and everyone gets the same ones."""
    numbers, played = np.arange(lanes), dict[int, Played]()
    with progress(label, episodes) as advance:
        while (playing := numbers < episodes).any():
            for lane, episode in step(playing):
                played[numbers[lane]] = episode
                numbers[lane] += lanes
                advance(1)
    outcomes = outcomes_of([played[number].ending for number in range(episodes)])
    return [played[n]._replace(ending=played[n].ending._replace(outcome=each)) for n, each in enumerate(outcomes)]


def play_compiled(batch: Batch, label: str, filmed: bool = False) -> list[Played]:
    """Hosts take turns at the episodes, unless these are filmed."""
    mine, played = np.array(range(batch.size) if filmed else hosts.my_turns(batch.size), int), dict[int, Played]()
    with progress(label, len(mine)) as advance:
        for number, episode in batch.play(mine):
            played[number] = episode
            advance(1)
    if filmed:
        return [played[number] for number in range(batch.size)]
    table = np.zeros((batch.size, 5), np.float32)
    for number, (ending, took_companion, *_) in played.items():
        table[number] = OUTCOMES.index(str(ending.outcome)), *ending[1:], took_companion
    return [
        Played(Ending(OUTCOMES[int(outcome)], bool(truncated), reward, int(steps)), bool(took_companion))
        for outcome, truncated, reward, steps, took_companion in hosts.gather(table).sum(axis=0).tolist()
    ]


def _script_step(copies: Copies, script: Callable, playing: np.ndarray) -> Iterator[tuple[int, Played]]:
    return ((lane, Played(ending)) for lane, ending in copies.step_by(script, playing))


def play(
    examiner: Examiner, who: TrainedAgent | str, trials: Sequence[Trial], episodes: int, seed: int, filmed: bool = False
) -> list[list[Played]]:
    """The episodes of each trial, in order. `who` is an agent, or the name of one of the examiner's scripts."""
    label = f"{'Filming' if filmed else 'Evaluating'} {who if isinstance(who, str) else who.origin.condition}"
    if examiner.is_compiled:
        batch = examiner.batch(who if isinstance(who, str) else contestant_of(who), trials, episodes, seed, filmed)
        played = play_compiled(batch, label, filmed)
        return [played[start : start + episodes] for start in range(0, len(played), episodes)]
    results, seeds = [], lane_seeds(seed, LANES)
    for task, (word, *_), *_ in trials:
        with closing(Copies([examiner.domain.trial(task, word, own) for own in seeds], seeds)) as copies:
            if isinstance(who, str):
                step: Step = partial(_script_step, copies, examiner.domain.scripts()[who])
            else:
                check_actions(copies.steppers[0].space, who.movement, who.ranges)
                step = agent_step(Actor(who, seed, strict=False), copies, filmed)
            results.append(play_stepped(step, LANES, episodes, f"{label} on {word}"))
    return results
