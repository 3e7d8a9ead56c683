"""The house, as the pipeline sees any environment."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import jax
import numpy as np

from ...data.records import from_records
from ..domain import Demonstration, Domain, Request, split_index
from ..keys import episode_key
from ..rollout import Player
from ..types import OUTCOMES, SUCCESS
from .background import reset_background
from .dm_adapter import Environment
from .kinds import built_in_kinds
from .narrator import VISIBLE_SHARE, Narrator, Sighting, sightings
from .playing import house_player
from .scripted import RecordedDemonstrator
from .tasks import TASKS
from .types import MOVEMENT_RANGES, NOTHING, Scene, State
from .wording import demonstrated, subject_of
from .world import World
from .worlds import camera

SCORED_TASKS = ("lift", "ask_color")


def frames_in_view(world: World, scenes: np.ndarray) -> list[list[Sighting]]:
    """What each of these stored scenes shows."""
    return sightings(world.kinds, from_records(Scene, scenes["state"]["scene"]), scenes["shares"])


def demonstration_of(world: World, steps: np.ndarray) -> Demonstration:
    """`steps` are what `RecordedDemonstrator` records.

    A scene is the `state`, each thing's `shares` of the frame, and the thing `held` after the step.
    """

    def said(phrases: np.ndarray) -> list[str]:
        return [world.phrases[index] for index in phrases.tolist()]

    def moved(action: np.ndarray) -> np.ndarray:
        return np.stack([action[name] for name in MOVEMENT_RANGES], axis=1)

    return Demonstration(
        images=steps["observation"]["image"],
        instructions=said(steps["observation"]["text"]),
        actions=moved(steps["chosen"]),
        scenes=steps[["state", "shares", "held"]],
        rewards=steps["outcome"] == SUCCESS,
        speech=said(steps["chosen"]["speech"]),
        executed_actions=moved(steps["executed"]),
        executed_speech=said(steps["executed"]["speech"]),
    )


@cache
def _demonstrator(world: World, noise: float, varied: bool) -> Player:
    def begin(row: jax.Array) -> tuple[State, jax.Array]:
        key, held_out = episode_key(*row[:3]), row[3:] > 0
        return reset_background(world, key, held_out, varied), jax.random.fold_in(key, 100)

    return house_player(world, RecordedDemonstrator(world, noise, tours=varied), begin)


class House(Domain):
    """`error_rate` is the narrator's.

    `varied` demonstrations are in free words, and their target may be in another room or absent, or have a twin.
    A world with other tasks keeps their own wordings and rules.
    """

    tasks, actions = SCORED_TASKS, MOVEMENT_RANGES

    unrelated = None

    def __init__(self, world: World, error_rate: float = 0.0, varied: bool = False) -> None:
        self.varied = varied and world.tasks == TASKS
        self.world, self._narrator = world, Narrator(world.kinds, error_rate, self.varied)
        self.words = [kind.name for kind in world.kinds if kind.portable]
        self._kinds = {kind.name: kind for kind in world.kinds}
        self._unrewarded: dict[str, str] = {}  # the last request's episodes without reward, and how each ended

    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        self._unrewarded = {}  # here, since a generator that is asked for no episode never starts
        return self._play(request, numbers)

    def _play(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        world = self.world
        held_out = np.isin(np.arange(len(world.kinds)), [world.kind_index(name) for name in request.held_out])
        queue = np.zeros((len(numbers), 3 + len(held_out)), np.int32)
        queue[:] = [split_index(request.split), request.seed, 0, *held_out]
        queue[:, 2] = numbers
        ended, due = {}, 0
        for episode in _demonstrator(world, request.noise, self.varied).play(queue, step_limit=request.step_limit):
            ended[episode.number] = episode.steps
            while due in ended:
                steps = ended.pop(due)
                if (outcome := steps["outcome"][-1]) != SUCCESS:
                    self._unrewarded[str(numbers[due])] = OUTCOMES[outcome]
                demonstration = demonstration_of(world, steps)
                yield self._reworded(demonstration, request, numbers[due]) if self.varied else demonstration
                due += 1

    def _reworded(self, demonstration: Demonstration, request: Request, number: int) -> Demonstration:
        world = self.world
        state = from_records(State, demonstration.scenes["state"][0])
        subject = subject_of(world.kinds, world.kind_asked_about(state.goal), state, request.held_out)
        rng = random.Random(f"{request.split} {request.seed} {number}")
        text = demonstrated(rng, world.tasks[state.goal.task].name, subject)
        return demonstration._replace(instructions=[plain and text for plain in demonstration.instructions])

    def describe(self, scenes: np.ndarray, rng: random.Random) -> Iterator[str]:
        return (self._narrator.describe(rng, in_view) for in_view in frames_in_view(self.world, scenes))

    def redraw(self, scenes: np.ndarray) -> np.ndarray:
        """Stored scenes at this world's resolution."""
        draw = camera(self.world, self.world.width, self.world.height)
        return np.stack([draw(from_records(Scene, scene)).image for scene in scenes["state"]["scene"]])

    def trial(self, task: str, word: str, seed: int) -> Environment:
        return Environment(self.world, task, word, seed)

    def names(self, word: str, text: str) -> bool:
        return self._kinds[word].is_named_in(text)

    def _is_kind(self, word: str, scenes: np.ndarray) -> np.ndarray:
        return scenes["state"]["scene"]["things"]["kind"] == self.world.kind_index(word)  # [scene, thing]

    def involves(self, word: str, scenes: np.ndarray) -> Mapping[str, np.ndarray]:
        is_kind, state = self._is_kind(word, scenes), scenes["state"]

        def is_one(thing: np.ndarray) -> np.ndarray:
            return (thing != NOTHING) & is_kind[np.arange(len(scenes)), thing]

        return {
            "handles": is_one(scenes["held"]) | is_one(state["scene"]["avatar"]["held"]),
            "is aimed at": is_one(state["goal"]["target"]),
            "has as its landmark": is_one(state["goal"]["landmark"]),
        }

    def shows(self, word: str, scenes: np.ndarray) -> np.ndarray:
        return (self._is_kind(word, scenes) & (scenes["shares"] >= VISIBLE_SHARE)).any(axis=1)

    def phrases(self) -> Sequence[str]:
        return () if self.varied or self.world.has_many_kinds else self.world.phrases

    def notes(self) -> Mapping[str, Any]:
        """A user's own rules cannot be stored and replayed, so what they decided is stored."""
        own = {"wordings": [task.wordings for task in self.world.tasks], "unrewarded": self._unrewarded}
        added = [asdict(kind) for kind in self.world.kinds if kind not in built_in_kinds()]
        return {
            "kinds": list(self._kinds),
            "added_kinds": added,
            "own_tasks": None if self.world.tasks == TASKS else own,
            "varied": self.varied,
        }
