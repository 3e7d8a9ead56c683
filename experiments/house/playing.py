"""A person's episode, under the agent's rules and on the world's clock."""

import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ...data.compiling import lightly_jit
from ...data.files import write_document
from ...data.records import to_records
from ...envs.house.dm_adapter import parse_action
from ...envs.house.domain import House, demonstration_of
from ...envs.house.phrases import FIRST_COLOR
from ...envs.house.render import Frame, pixel_shares
from ...envs.house.types import STEPS_PER_SECOND, Action, State
from ...envs.house.world import World
from ...envs.house.worlds import camera
from ...envs.keys import PEOPLE, episode_key
from ...envs.types import OUTCOMES, RUNNING, SUCCESS, TIMEOUT, WRONG_WORDS
from ..datasets.collection import Collection
from ..datasets.people import ABANDONED, RECORD

STILL = parse_action({})
# Beyond either, a timeout says more about the person's connection or absence than about the task.
MAX_MISSED_STEPS = 12 * STEPS_PER_SECOND  # in all
MAX_IDLE_STEPS = 60 * STEPS_PER_SECOND  # at the end


class Programs(NamedTuple):
    reset: Callable[[int, int, int], State]  # from a seed, a task and a kind
    step: Callable[[State, Action], tuple[State, jax.Array]]
    observe: Callable[[State], tuple[Any, jax.Array]]  # what a learner would get, and each thing's share of it
    show: Callable[[State], Frame]


@cache
def programs_of(world: World) -> Programs:
    """Compiled now, so that the clock never runs while they are."""

    def observe(state: State) -> tuple[Any, jax.Array]:
        observation, ids = world.observe(state)
        return observation, pixel_shares(ids).astype(np.float16)

    programs = Programs(
        # People's houses come from a stream of their own, so training on their episodes shows no evaluation house.
        lightly_jit(lambda seed, task, kind: world.reset(episode_key(PEOPLE, seed, 0), task, kind)),
        lightly_jit(world.step),
        lightly_jit(observe),
        lambda state: camera(world)(state.scene),
    )
    first = programs.reset(0, 0, 0)
    for state in (first, programs.step(first, STILL)[0]):
        programs.step(state, STILL), programs.observe(state), programs.show(state)
    return programs


class Clock(NamedTuple):
    now: Callable[[], float]
    sleep: Callable[[float], None]


class PlayedEpisode:
    def __init__(
        self, world: World, task: str, name: str, seed: int, clock: Clock, folder: Path, player: Mapping[str, str]
    ) -> None:
        self.world, self.outcome, self.folder = world, RUNNING, folder
        self._programs, self._clock, self._lock = programs_of(world), clock, threading.Lock()
        self._record: dict[str, Any] = {"task": task, "object": name, "seed": seed, **player}
        self._state = self._programs.reset(seed, world.task_index(task), world.kind_index(name))
        self._steps: list[dict[str, Any]] = []
        self._acted = self._idle = 0  # steps that the page sent, and steps since the person last did anything
        self.began, self.is_seen = clock.now(), False  # whether its page has been heard from since it asked for it

    def _step(self, action: Action) -> None:
        state, (observation, shares) = self._state, self._programs.observe(self._state)
        self._state, outcome = self._programs.step(state, action)
        self.outcome = int(outcome)
        self._idle = self._idle + 1 if action == STILL else 0
        step = {"observation": observation, "chosen": action, "executed": action, "state": state, "shares": shares}
        self._steps.append(jax.device_get(step | {"outcome": outcome, "held": self._state.scene.avatar.held}))

    def _missed(self) -> int:
        return len(self._steps) - self._acted

    def _is_abandoned(self) -> bool:
        return self.outcome == TIMEOUT and (self._missed() > MAX_MISSED_STEPS or self._idle > MAX_IDLE_STEPS)

    def _ending(self) -> str:
        """The outcome, but telling apart the causes that the world's rules lump together."""
        if self.outcome in (RUNNING, SUCCESS, TIMEOUT):
            return ABANDONED if self._is_abandoned() else OUTCOMES[self.outcome]
        before, action = self._steps[-1]["state"], self._steps[-1]["chosen"]
        if before.time < before.goal.delay:
            return "too_early"
        named_a_color = self.outcome == WRONG_WORDS and action.speech >= FIRST_COLOR
        return "wrong_color" if named_a_color else OUTCOMES[self.outcome]

    def _store(self) -> None:
        """The record goes last, so an episode that has one is whole."""
        steps = to_records(jax.tree.map(lambda *values: np.stack(values), *self._steps))
        collection = Collection(House(self.world), self.folder)
        collection.write(0, [demonstration_of(self.world, steps)])
        collection.seal(1)
        ending = {
            "outcome": ABANDONED if self._is_abandoned() else OUTCOMES[self.outcome],
            "reward": float(self.outcome == SUCCESS),
            "steps": len(steps),
            "missed_steps": self._missed(),
        }
        write_document(self.folder / RECORD, self._record | ending)

    def advance(self, action: Mapping[str, Any] | None, acted: int | None = None) -> None:
        """Stands still for the steps that were missed, and then waits for the next to carry out `action` in it.

        `acted` is how many actions the page knows were carried out. If it is behind, this one was sent before.
        """
        parsed = None if action is None else parse_action(action)
        with self._lock:
            self.is_seen |= action is not None
            steps_due = (self._clock.now() - self.began) * STEPS_PER_SECOND
            while self.outcome == RUNNING and len(self._steps) + 2 <= steps_due:
                self._step(STILL)
            if action is not None and parsed is not None and self.outcome == RUNNING and acted in (None, self._acted):
                self._clock.sleep(max(0.0, (len(self._steps) + 1 - steps_due) / STEPS_PER_SECOND))
                self._step(parsed)
                self._acted += 1
                if said := action.get("text"):
                    self._record.setdefault("said", []).append(said)
            if self.outcome != RUNNING and self.is_seen and not (self.folder / RECORD).exists():
                self._store()

    def view(self) -> dict[str, Any]:
        with self._lock:
            state = self._state
            progress = {"outcome": OUTCOMES[self.outcome], "ending": self._ending(), "acted": self._acted}
        return progress | {
            "image": np.asarray(self._programs.show(state).image),
            "instruction": self.world.phrases[int(self._programs.observe(state)[0].text)],
            "seconds": int(state.time) / STEPS_PER_SECOND,
            "clock": self._clock.now() - self.began,
        }
