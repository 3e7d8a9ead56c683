"""The tabletop's demonstrations, captions and trials."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...data.episodes import Demonstration
from ...data.errors import InputError
from ..domain import Domain, Request, Script
from . import narrator
from .environment import ACTION_HIGH, ACTION_LOW, IMAGES, STATE, TASK, TabletopEnvironment
from .kinds import NAMES
from .simulation import ABSENT, FPS
from .tasks import WORDINGS, scripted_action

PATIENCE = 100
MOST_DETOURS, LONGEST_DETOUR = 2, 5


def _demonstrator(env: Any) -> Iterator[np.ndarray]:
    while True:
        yield scripted_action(env.scene, env.goal)


def _random_picker(env: Any) -> Iterator[np.ndarray]:
    """The script, sent for any of the table's objects. The environment still judges by its own."""
    # Not from the environment's generator, which would change the episodes that follow.
    slot = random.Random(env.scene.tobytes()).choice(np.flatnonzero(env.scene["kinds"] != ABSENT).tolist())
    while True:
        yield scripted_action(env.scene, env.goal._replace(slot=slot))


def _detours(scene: np.ndarray, held_out: Sequence[str], rng: np.random.Generator) -> list[int]:
    """For each of an episode's first steps, the wrong object that the open hand is carried towards.

    The script's own choice is what is stored. Otherwise whatever lay below the hand would always be the target.
    """
    others = [
        slot for slot, kind in enumerate(scene["kinds"]) if slot and kind != ABSENT and NAMES[kind] not in held_out
    ]
    visited = rng.permutation(others)[: rng.integers(MOST_DETOURS + 1)].tolist()
    return [slot for slot in visited for _ in range(rng.integers(2, LONGEST_DETOUR + 1))]


class Tabletop(Domain):
    words, tasks, fps = NAMES, tuple(WORDINGS), FPS
    actions: Mapping[str, tuple[float, float]] = {
        f"action.{index}": bounds for index, bounds in enumerate(zip(ACTION_LOW, ACTION_HIGH, strict=True))
    }
    continuous = tuple(actions)
    unrelated = None

    def _attempt(self, env: TabletopEnvironment, request: Request, rng: np.random.Generator) -> Demonstration | None:
        """None if the script fails, or if both fingers ever touch a held-out object."""
        observation, steps, ended = env.begin(rng, set(NAMES) - set(request.held_out)), list[Any](), False
        detours = _detours(env.scene, request.held_out, rng) if request.noise else []
        while not ended and len(steps) < request.step_limit:
            scene, seen, chosen = env.scene, observation, scripted_action(env.scene, env.goal)
            executed = np.append(rng.uniform(-1, 1, 3), chosen[3]) if rng.random() < request.noise else chosen
            if len(steps) < len(detours):
                executed = scripted_action(scene, env.goal._replace(slot=detours[len(steps)])) * (1, 1, 1, 0)
            observation, reward, terminated, truncated, _ = env.step(executed)
            steps.append((seen, chosen, executed, scene, reward))
            ended = terminated or truncated
        observed, actions, executed_actions, scenes, rewards = zip(*steps, strict=True)
        shown = np.array([*scenes, env.scene])
        if (ended and not reward) or any(self.involves(word, shown)["holds"].any() for word in request.held_out):
            return None
        parts = {name: [each[name] for each in observed] for name in observation}
        images = {name: np.stack(own) for name, own in parts.items() if name.startswith(IMAGES)}
        states = {STATE: np.stack(parts[STATE])}
        return Demonstration(
            images, parts[TASK], np.stack(actions), shown[:-1], rewards, None, np.stack(executed_actions), None, states
        )

    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        if set(NAMES) <= set(request.held_out):
            raise InputError("Every object is held out, so nothing is left to demonstrate. Hold out fewer.")
        env = TabletopEnvironment()
        for rng in map(request.rng, numbers):
            found = next(filter(None, (self._attempt(env, request, rng) for _ in range(PATIENCE))), None)
            if found is None:
                raise InputError(f"The script failed {PATIENCE} times in a row. Lower demonstrations.noise.")
            yield found

    def describe(self, scenes: np.ndarray, rng: random.Random) -> Iterator[str]:
        return (narrator.describe(scene, rng) for scene in scenes)

    def trial(self, task: str, word: str, seed: int) -> TabletopEnvironment:
        return TabletopEnvironment(task, word)

    def involves(self, word: str, scenes: np.ndarray) -> Mapping[str, np.ndarray]:
        is_kind = scenes["kinds"] == NAMES.index(word)
        return {"holds": (is_kind & scenes["held"]).any(axis=1), "is about": is_kind[:, 0]}

    def shows(self, word: str, scenes: np.ndarray) -> np.ndarray:
        """The front camera has the whole table in view."""
        return (scenes["kinds"] == NAMES.index(word)).any(axis=1)

    def scripts(self) -> Mapping[str, Script]:
        return {"demonstrator": _demonstrator, "chance": _random_picker}

    def phrases(self) -> Sequence[str]:
        return ["", *(wording.format(name) for own in WORDINGS.values() for wording in own for name in NAMES)]
