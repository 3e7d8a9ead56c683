"""The house's trials, which it plays in compiled batches."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ...data.records import from_records
from ..domain import Domain
from ..examiner import MOST_STILLS, Batch, Contestant, Examiner, Played, Still, Trial
from ..rollout import Episode, Player, Policy
from ..stepping import Ending
from ..types import OUTCOMES, SUCCESS, TIMEOUT, WRONG_OBJECT
from .acting import AgentPolicy, params_of
from .domain import SCORED_TASKS, House, frames_in_view
from .playing import house_player
from .scripted import Baseline
from .trials import INSTRUCTION, beginning, check_trial, instruction_of, is_reworded, queue_of, subject_asked
from .truthfulness import color_object_accuracy
from .types import Scene
from .world import World
from .worlds import camera

COMPANION = 1  # its index among the things
SHOWN_SHARE = 0.006  # of the pixels, for a frame to count as showing an object
# The tasks of each, and what it changes in their trials.
VARIATIONS: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
    "none": (SCORED_TASKS, {}),
    "unseen wording": (SCORED_TASKS, {"wording": "unseen"}),
    "two nouns": (SCORED_TASKS, {"wording": "two nouns"}),
    "twins": (("lift",), {}),
    "another room": (SCORED_TASKS, {"placement": "house"}),
    "absent": (SCORED_TASKS, {"placement": "absent"}),
    "other tasks": (("go_to", "is_there", "put_on", "put_near"), {}),
}


def unusual(houses: str) -> str | None:
    """A trial names its houses only if they are not the evaluation's."""
    return None if houses == "evaluation" else houses


@cache
def _player(world: World, policy: Policy) -> Player:
    return house_player(world, policy, beginning(world))


def instructions_of(world: World, trial: Trial, episodes: int, seed: int) -> list[str]:
    """For each episode of a reworded trial."""
    states = _player(world, Baseline(world)).first_states(queue_of(world, [trial], episodes, seed))
    return [instruction_of(world, trial, state, seed, episode) for episode, state in enumerate(states)]


def _picture(world: World, scene: np.ndarray) -> np.ndarray:
    return np.asarray(camera(world)(from_records(Scene, scene)).image)


def _played(episode: Episode) -> Played:
    outcome, steps = episode.outcome, episode.steps
    ending = Ending(OUTCOMES[outcome], outcome == TIMEOUT, float(outcome == SUCCESS), len(steps))
    return Played(ending, bool(outcome == WRONG_OBJECT and steps["held"][-1] == COMPANION))


def _with_film(world: World, who: Contestant, phrases: Sequence[str], episode: Episode) -> Played:
    def still(step: np.ndarray) -> Still:
        texts = phrases[int(step["text"])], who.decode(step["inner_speech"]), who.decode(step["said"])
        return Still(step["image"], step["heat"], *texts, partial(_picture, world, step["scene"]))

    stills = list(map(still, episode.steps[:MOST_STILLS]))
    return _played(episode)._replace(stills=stills, peak_heat=float(episode.steps["heat"].max()))


def batch_of(
    world: World, who: Contestant | str, queue: np.ndarray, filmed: bool = False, more_phrases: Sequence[str] = ()
) -> Batch:
    """`more_phrases` are instructions that the queue numbers on from the world's."""

    def play(numbers: np.ndarray) -> Iterator[tuple[int, Played]]:
        if isinstance(who, str):
            episodes, read = _player(world, Baseline(world)).play(queue[numbers], who == "chance"), _played
        else:
            phrases = (*world.phrases, *more_phrases)
            episodes = _player(world, AgentPolicy(who.agent, filmed)).play(queue[numbers], params_of(who, phrases))
            read = partial(_with_film, world, who, phrases) if filmed else _played
        return ((int(numbers[episode.number]), read(episode)) for episode in episodes)

    return Batch(len(queue), play)


class HouseExaminer(Examiner):
    """Plays the episodes of `House.trial`."""

    is_compiled, failures, word_kind = True, OUTCOMES[SUCCESS + 1 :], "portable object"

    def __init__(self, house: House, environment: str = "house") -> None:
        super().__init__(house, environment)
        self.world, self._varied = house.world, house.varied

    def scripts(self) -> Sequence[str]:
        return "demonstrator", "chance"

    def usual_word(self, held_out: Sequence[str]) -> str:
        return "drum"

    def trials(self, words: Sequence[str], variation: str, houses: str) -> list[Trial]:
        tasks, changes = VARIATIONS[variation]
        return [
            Trial(task, (word,), word if variation == "twins" else None, houses=unusual(houses), **changes)
            for word in dict.fromkeys(words)
            for task in tasks
        ]

    def asked(self, held_out: Sequence[str], task: str | None, word: str | None, **changes: Any) -> Trial:
        if (text := changes.get("instruction")) is not None:
            task, word = subject_asked(self.world, text, task, word)
        trial = Trial(task or SCORED_TASKS[0], (word or self.usual_word(held_out),), **changes)
        check_trial(self.world, trial)
        return trial

    def example_instruction(self, trial: Trial) -> str:
        return instructions_of(self.world, trial, 1, 0)[0] if trial.instruction else ""

    def swaps(self, held_out: Sequence[str], variation: str, houses: str) -> list[Trial]:
        """With a held-out object in the room, asking for each known object in turn, and for any other held-out one."""
        if variation != "none":
            return []
        others = tuple(word for word in self.domain.words if word not in held_out)
        pairs = itertools.product(itertools.permutations(held_out, 2), self.domain.tasks)
        trials = [Trial("lift", others, name) for name in held_out] + [Trial(t, (a,), b) for (a, b), t in pairs]
        return [trial._replace(houses=unusual(houses)) for trial in trials]

    def batch(self, who: Contestant | str, trials: Sequence[Trial], episodes: int, seed: int, filmed: bool) -> Batch:
        """All trials share one queue, so that lanes fall idle only once."""
        world, queue, numbers = self.world, queue_of(self.world, trials, episodes, seed), dict[str, int]()
        for rows, trial in zip(np.split(queue, len(trials)), trials, strict=True):
            if is_reworded(trial) and not isinstance(who, str):  # a script reads the goal, and not the text
                texts = instructions_of(world, trial, episodes, seed)
                rows[:, INSTRUCTION] = [len(world.phrases) + numbers.setdefault(text, len(numbers)) for text in texts]
        return batch_of(world, who, queue, filmed, list(numbers))

    def narrator(self) -> Domain:
        """It makes no errors."""
        return House(self.world, varied=self._varied)

    def presence(self, word: str, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_kind = scenes["state"]["scene"]["things"]["kind"] == self.world.kind_index(word)
        share = (scenes["shares"] * is_kind).max(axis=1)
        return share >= SHOWN_SHARE, share == 0

    def truthfulness(self, captions: Sequence[str], scenes: np.ndarray) -> dict[str, float]:
        in_view = frames_in_view(self.world, scenes)
        return {"color_object_accuracy": color_object_accuracy(self.world.kinds, captions, in_view)}
