"""Scores agents in a domain's trials: a step at a time for any domain, and in compiled rollouts for the house."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...data.errors import InputError
from ...envs.domain import Domain
from ...envs.house.domain import SCORED_TASKS, House
from ...envs.house.settings import HOUSE, Houses, Variation
from ...envs.stepping import Stepper, check_actions
from ..config.checks import check_stored_code
from ..config.schema import EvaluationConfig
from ..datasets.domains import check_choice, check_word, domain_named
from ..datasets.worlds import world_of_agent
from ..runtime.overlap import side_by_side
from ..runtime.progress import say
from ..training.models import TrainedAgent
from . import evaluation
from .acting import check_fits_the_house
from .actor import Actor
from .caption_quality import HouseFrames, ScoredFrames
from .episodes import Chooser, agent_chooser, identity_of, lane_seeds, play, script_chooser, summary_of
from .rows import Row, Trial
from .trials import check_trial, subject_asked

LANES = 20  # fixed, since each has its own seed
# The tasks of each, and what it changes in their trials.
VARIATIONS: dict[Variation, tuple[Sequence[str], dict[str, Any]]] = {
    "none": (SCORED_TASKS, {}),
    "unseen wording": (SCORED_TASKS, {"wording": "unseen"}),
    "two nouns": (SCORED_TASKS, {"wording": "two nouns"}),
    "twins": (("lift",), {}),
    "another room": (SCORED_TASKS, {"placement": "house"}),
    "absent": (SCORED_TASKS, {"placement": "absent"}),
    "other tasks": (("go_to", "is_there", "put_on", "put_near"), {}),
}


def unusual(houses: Houses) -> Houses | None:
    """A trial names its houses only if they are not the evaluation's."""
    return None if houses == "evaluation" else houses


def trial_lanes(domain: Domain, trial: Trial, seed: int) -> list[Stepper]:
    return [Stepper(domain.trial(trial.task, trial.objects[0], own), own) for own in lane_seeds(seed, LANES)]


class Examiner:
    is_compiled = False

    def __init__(self, domain: Domain, environment: str) -> None:
        self.domain, self.environment = domain, environment

    def overlap(self, main: Callable[[], object], other: Callable[[], object]) -> None:
        """An environment that is stepped from Python may not be safe to use in two threads."""
        if self.is_compiled:
            side_by_side(main, other)
        else:
            main()
            other()

    def trials(self, words: Sequence[str], config: EvaluationConfig) -> list[Trial]:
        return [Trial(task, (word,)) for word in dict.fromkeys(words) for task in self.domain.tasks]

    def _usual_word(self, model: TrainedAgent) -> str:
        return (*model.origin.held_out, *self.domain.words)[0]

    def trials_of(self, model: TrainedAgent, task: str | None, word: str | None) -> list[Trial]:
        """What a user asks for: without a task, each of them."""
        word, tasks = word or self._usual_word(model), self.domain.tasks
        check_word(self.domain, word)
        check_choice(task or tasks[0], "scored task", tasks)
        return [Trial(each, (word,)) for each in ([task] if task else tasks)]

    def asked(self, model: TrainedAgent, task: str | None, word: str | None, **changes: Any) -> Trial:
        """The one trial that a user asks for. `changes` are further fields of it."""
        for name in changes:
            raise InputError(f"--{name} is for the house, and this agent is of {self.environment}. Leave it out.")
        return self.trials_of(model, task, word)[0]

    def swaps(self, held_out: Sequence[str], config: EvaluationConfig) -> list[Trial]:
        """Further trials, which put a held-out object beside the one that is asked for."""
        return []

    def frames(self, folder: Path) -> ScoredFrames:
        """The demonstrations in `folder`, to score a captioner on."""
        return ScoredFrames(self.domain, folder)

    def _row(self, lanes: Sequence[Stepper], choose: Chooser, trial: Trial, episodes: int, seed: int, who: str) -> Row:
        summary = summary_of(play(lanes, choose, episodes), episodes, f"{who} on {trial.objects[0]}")
        for lane in lanes:
            lane.env.close()
        return {"eval_seed": seed, "task": trial.task, "object": trial.objects[0], **summary}

    def baseline_rows(self, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
        """What the domain's scripts score in the same episodes."""
        rows = []
        for (name, script), trial in itertools.product(self.domain.scripts().items(), trials):
            lanes = trial_lanes(self.domain, trial, seed)
            rows.append({"policy": name} | self._row(lanes, script_chooser(script), trial, episodes, seed, name))
        return rows

    def agent_rows(self, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
        rows, identity = [], identity_of(model, self.environment)
        for trial in trials:
            lanes, choose = trial_lanes(self.domain, trial, seed), agent_chooser(Actor(model, seed, strict=False))
            check_actions(lanes[0].space, model.movement, model.ranges)
            rows.append(identity | self._row(lanes, choose, trial, episodes, seed, model.origin.condition))
        return rows


class HouseExaminer(Examiner):
    """Plays the episodes of `House.trial`, in compiled batches."""

    is_compiled = True

    def __init__(self, house: House) -> None:
        super().__init__(house, HOUSE)
        self.world, self._varied = house.world, house.varied

    def _usual_word(self, model: TrainedAgent) -> str:
        return "drum"

    def trials(self, words: Sequence[str], config: EvaluationConfig) -> list[Trial]:
        (tasks, changes), houses = VARIATIONS[config.variation], unusual(config.houses)
        return [
            Trial(task, (word,), word if config.variation == "twins" else None, houses=houses, **changes)
            for word in dict.fromkeys(words)
            for task in tasks
        ]

    def asked(self, model: TrainedAgent, task: str | None, word: str | None, **changes: Any) -> Trial:
        if (text := changes.get("instruction")) is not None:
            task, word = subject_asked(self.world, text, task, word)
        trial = Trial(task or SCORED_TASKS[0], (word or self._usual_word(model),), **changes)
        check_trial(self.world, trial)
        example = evaluation.instructions_of(self.world, trial, 1, 0)[0] if text else ""
        if unknown := dict.fromkeys(model.vocabulary.unknown_words(example)):
            say(f"The agent does not know {', '.join(map(repr, unknown))}.")
        return trial

    def swaps(self, held_out: Sequence[str], config: EvaluationConfig) -> list[Trial]:
        """With a held-out object in the room, asking for each known object in turn, and for any other held-out one."""
        if config.variation != "none":
            return []
        others = tuple(word for word in self.domain.words if word not in held_out)
        pairs = itertools.product(itertools.permutations(held_out, 2), self.domain.tasks)
        trials = [Trial("lift", others, name) for name in held_out] + [Trial(t, (a,), b) for (a, b), t in pairs]
        return [trial._replace(houses=unusual(config.houses)) for trial in trials]

    def frames(self, folder: Path) -> ScoredFrames:
        # References are free of the narrator's errors.
        return HouseFrames(House(self.world, varied=self._varied), folder)

    def baseline_rows(self, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
        return evaluation.baseline_rows(self.world, trials, episodes, seed)

    def agent_rows(self, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int) -> list[Row]:
        return evaluation.agent_rows(self.world, model, trials, episodes, seed)


def examiner_of(domain: Domain, environment: str) -> Examiner:
    return (
        HouseExaminer(domain) if environment == HOUSE and isinstance(domain, House) else Examiner(domain, environment)
    )


def examiner_of_agent(model: TrainedAgent, folder: Path) -> Examiner:
    """In the environment that it was trained in. One that was trained on a dataset is taken to be of the house."""
    if (name := model.origin.environment or HOUSE) != HOUSE:
        check_stored_code({"environment": name}, folder, model.network.predates_format_3)
        return Examiner(domain_named(name), name)
    check_fits_the_house(model)
    house = House(world_of_agent(model))
    return Examiner(house, HOUSE) if model.observed.jpeg else HouseExaminer(house)
