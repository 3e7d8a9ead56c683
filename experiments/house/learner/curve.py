"""Scores a learner by the number of captions, on kinds that its training never saw, with controls."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from ....data.errors import InputError
from ....data.files import write_document
from ....envs.domain import split_index
from ....envs.examiner import Played, Trial
from ....envs.house.domain import SCORED_TASKS, House
from ....envs.house.examiner import HouseExaminer, batch_of, unusual
from ....envs.house.invention import generated_kinds
from ....envs.house.kinds import Kind, built_in_kinds
from ....envs.house.trials import COMPANION_COLUMN, INSTRUCTION, queue_of
from ....envs.house.world import World
from ...config.schema import HOUSE
from ...config.settings import fingerprint, to_json
from ...datasets.domains import world_of_agent
from ...reproduction.begun import RESULTS
from ...runtime.provenance import provenance
from ...runtime.workspace import locked, stored
from ...scoring.playing import contestant_of, play, play_compiled
from ...scoring.rows import Row, normalized
from ...scoring.scores import baseline_rows, identity_of, row_of
from ...training.models import TrainedAgent
from ...words.learner import Learner
from ..objects import read_object
from .config import USUAL_SHOTS, WordCurveConfig
from .showing import as_learner, show, taught

WORDS_IN_TURN = 10
GENERATED, FROM_FILES, KNOWN = "generated", "from files", "known"


def _play_queue(world: World, model: Learner, queue: np.ndarray) -> list[list[Played]]:
    """The queue has as many episodes of each task in turn."""
    played = play_compiled(batch_of(world, contestant_of(model), queue), "Evaluating words")
    count = len(played) // len(SCORED_TASKS)
    return [played[start : start + count] for start in range(0, len(played), count)]


def _each_alone(model: Learner) -> Learner:
    """As if each word had been taught to a fresh agent, so that one evaluation serves for all."""
    rivals = np.array(model.params["lexicon"]["rivals"])
    rivals[:, -len(rivals) :] = 0
    return model.trained(model.params | {"lexicon": model.params["lexicon"] | {"rivals": rivals}})


class WordCurve:
    def __init__(self, model: TrainedAgent, object_files: Sequence[Path], config: WordCurveConfig) -> None:
        model = as_learner(model)
        if model.learned:
            raise InputError(f"This agent has learned {model.learned[0]!r}. Score the one that it was made from.")
        self.model, self.config, self.plan = model, config, (config.episodes, config.seed)
        self.generated = generated_kinds(config.kinds, split_index(config.houses))
        self.groups = {GENERATED: self.generated, FROM_FILES: [read_object(p, model.vocabulary) for p in object_files]}
        self.kinds = [kind for group in self.groups.values() for kind in group]
        self.known = [kind for kind in built_in_kinds() if kind.portable]
        self.world = self._world(self.kinds, usual=self.known)
        self.examiner = HouseExaminer(House(self.world))

    def _world(self, added: Sequence[Kind], usual: Sequence[Kind]) -> World:
        kinds = (*built_in_kinds(), *added)
        return World(self.model.width, self.model.height, kinds, usual=[kind.name for kind in usual])

    @cached_property
    def _looks(self) -> dict[Kind, np.ndarray]:
        most = max(USUAL_SHOTS, *self.config.shots)
        return {
            kind: show(self.model, self.world, kind.name, most, self.config.lesson_seed).looks for kind in self.kinds
        }

    def _taught(self, kinds: Sequence[Kind], shots: int = USUAL_SHOTS) -> Learner:
        return reduce(lambda model, kind: taught(model, kind, self._looks[kind][:shots]), kinds, self.model)

    def _trials(self, kinds: Sequence[Kind]) -> list[Trial]:
        houses = unusual(self.config.houses)
        return [Trial(task, tuple(kind.name for kind in kinds), houses=houses) for task in SCORED_TASKS]

    def _rows(self, group: str, kinds: Sequence[Kind], outcomes: Sequence[list[Played]], shots: int) -> list[Row]:
        identity = identity_of(self.model, HOUSE) | {"novel_captions": shots}
        pairs = zip(self._trials(kinds), outcomes, strict=True)
        return [identity | row_of(self.examiner, *pair, self.config.seed) | {"object": group} for pair in pairs]

    def _play(self, world: World, model: TrainedAgent, kinds: Sequence[Kind]) -> list[list[Played]]:
        return play(HouseExaminer(House(world)), model, self._trials(kinds), *self.plan)

    def _alone(self, group: str, shots: int) -> list[Row]:
        """Among known objects. Without shots, the word is not taught."""
        model, kinds = _each_alone(self._taught(self.kinds, shots)) if shots else self.model, self.groups[group]
        return self._rows(group, kinds, self._play(self.world, model, kinds), shots)

    def _on_another_object(self) -> list[Row]:
        """Each word is taught on the next kind. Both are in the room, and success is with the one that was shown."""
        named, shown, model = self.generated, self.generated[1:] + self.generated[:1], self.model
        for word, kind in zip(named, shown, strict=True):
            model = taught(model, word, self._looks[kind][:USUAL_SHOTS])
        queue, world = queue_of(self.world, self._trials(shown), *self.plan), self.world
        namesakes = np.resize([world.kind_index(kind.name) for kind in named], self.config.episodes)
        for rows, task in zip(np.split(queue, len(SCORED_TASKS)), SCORED_TASKS, strict=True):
            rows[:, COMPANION_COLUMN] = namesakes
            rows[:, INSTRUCTION] = world.instructions.number(world.task_index(task), 0, namesakes, 0)
        outcomes = _play_queue(world, _each_alone(model), queue)
        return self._rows(GENERATED, shown, outcomes, USUAL_SHOTS)

    def _in_turn(self) -> list[Row]:
        """Groups of kinds take turns at the episodes. All five objects of the room are of the group."""
        count, played = max(1, len(self.generated) // WORDS_IN_TURN), []
        for index in range(count):
            group = self.generated[index * WORDS_IN_TURN :][:WORDS_IN_TURN]
            model, world = self._taught(group), self._world(group, usual=group)
            turns = np.array_split(range(self.config.episodes), count)[index]
            queue = np.concatenate([queue_of(world, [trial], *self.plan)[turns] for trial in self._trials(group)])
            played.append(_play_queue(world, model, queue))
        outcomes = [list(itertools.chain(*of_task)) for of_task in zip(*played, strict=True)]
        return self._rows(GENERATED, self.generated, outcomes, USUAL_SHOTS)

    def _known(self, words: int) -> list[Row]:
        model = self._taught(self.generated[:words])
        return self._rows(
            KNOWN, self.known, self._play(world_of_agent(self.model), model, self.known), USUAL_SHOTS * bool(words)
        )

    def _baselines(self) -> list[Row]:
        return [
            row | {"object": group}
            for group, kinds in (self.groups | {KNOWN: self.known}).items()
            for row in (baseline_rows(self.examiner, self._trials(kinds), *self.plan) if kinds else ())
        ]

    @property
    def parts(self) -> dict[tuple[str, str], Callable[[], list[Row]]]:
        """By their cell and their objects."""
        groups, in_turn = [group for group, kinds in self.groups.items() if kinds], f"{WORDS_IN_TURN} words in turn"
        curve = {
            (f"{shots} caption{'s' * (shots > 1)}", group): partial(self._alone, group, shots)
            for shots in self.config.shots
            for group in groups
        }
        return {
            ("not taught", GENERATED): partial(self._alone, GENERATED, 0),
            ("not taught", KNOWN): partial(self._known, 0),
            **curve,
            ("taught on another object", GENERATED): self._on_another_object,
            (in_turn, GENERATED): self._in_turn,
            (in_turn, KNOWN): partial(self._known, WORDS_IN_TURN),
        }

    def stored_part(self, name: object, work: Callable[[], list[Row]], out: Path) -> list[Row]:
        identity = [name, self.model.digest, self.kinds, replace(self.config, shots=())]
        return stored(out / "scores" / f"{fingerprint(identity)}.json", lambda: {"rows": work()})["rows"]

    def run(self, out: Path) -> dict[str, Any]:
        """Writes `out/results.json`. Parts that are finished there are reused."""
        with locked(out):
            baselines = self.stored_part("baselines", self._baselines, out)
            rows = [
                normalized({"study": "learner", "cell": name[0], "environment": HOUSE, **row}, baselines)
                for name, work in self.parts.items()
                for row in self.stored_part(name, work, out)
            ]
            objects = {group: [kind.name for kind in kinds] for group, kinds in self.groups.items()}
            results = {"rows": rows, "objects": objects, "config": to_json(self.config), **provenance()}
            write_document(out / RESULTS, results)
        return results
