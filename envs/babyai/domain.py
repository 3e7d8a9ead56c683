"""A stock level of BabyAI, with its bot's demonstrations. A wrong pick ends the episode."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import COLOR_NAMES, COLOR_TO_IDX, IDX_TO_COLOR, IDX_TO_OBJECT, OBJECT_TO_IDX
from minigrid.envs.babyai.core.verifier import ObjDesc, PickupInstr
from minigrid.utils.baby_ai_bot import BabyAIBot, DisappearedBoxError
from minigrid.wrappers import RGBImgPartialObsWrapper

from ...data.errors import InputError
from ..domain import Demonstration, Domain, Request, Script
from . import narrator
from .levels import TILE_SIZE, Scored, quiet_reset

LEVEL = "BabyAI-PickupDistDebug-v0"
KINDS = ("ball", "key", "box")
MOVES = (Actions.left, Actions.right, Actions.forward)
# Demonstrations reset the level with seeds from here, and trials with 32-bit ones.
DEMONSTRATION_SEEDS = (2**32, 2**63)
PATIENCE = 1000
# Each cell of the view, and what is carried after the step, as MiniGrid's indices of a kind and a colour.
SCENE = np.dtype([("view", np.uint8, (7, 7, 2)), ("carried", np.uint8, (2,))])


def _level() -> Any:
    return gymnasium.make(LEVEL).unwrapped


def _is_object(cells: np.ndarray) -> np.ndarray:
    return np.isin(cells[..., 0], [OBJECT_TO_IDX[kind] for kind in KINDS])


def _fits(word: str, cells: np.ndarray) -> np.ndarray:
    if word in KINDS:
        return cells[..., 0] == OBJECT_TO_IDX[word]
    return _is_object(cells) & (cells[..., 1] == COLOR_TO_IDX[word])


def _bot(env: Any) -> Iterator[int]:
    """Stands still from where it finds no way on."""
    bot = BabyAIBot(env.unwrapped)
    with suppress(AssertionError, DisappearedBoxError):
        while True:
            yield int(bot.replan())
    yield from itertools.repeat(int(Actions.done))


def _random_picker(env: Any) -> Iterator[int]:
    """The bot, on a mission for any of the room's objects. The level still judges by its own."""
    level = env.unwrapped
    things = [cell for cell in level.grid.grid if cell and cell.type in KINDS]
    # Not from the level's generator, which would change the missions that follow.
    thing = random.Random(level.grid.encode().tobytes()).choice(things)
    instruction = PickupInstr(ObjDesc(thing.type, thing.color))
    instruction.reset_verifier(level)
    yield from _bot(_WithMission(level, instruction))


class _WithMission:
    """A level as the bot sees it, with another instruction."""

    def __init__(self, level: Any, instruction: PickupInstr) -> None:
        self._level, self.instrs, self.unwrapped = level, instruction, self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._level, name)


class _Naming(gymnasium.Wrapper):
    """Draws missions until one has the word."""

    def __init__(self, level: Any, word: str) -> None:
        super().__init__(level)
        self._word = word

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        while self._word not in observation["mission"].split():
            observation, info = self.env.reset()
        return observation, info


class BabyAI(Domain):
    words, tasks = (*KINDS, *COLOR_NAMES), ("pick_up",)
    actions: Mapping[str, tuple[int, int]] = {"action": (0, len(Actions) - 1)}

    def _attempt(self, env: Any, request: Request, rng: np.random.Generator) -> Demonstration | None:
        """None if the mission names a held-out word, or if the bot picks such an object or fails."""
        level, steps = env.unwrapped, list[tuple[Any, ...]]()
        observation, _ = quiet_reset(level, int(rng.integers(*DEMONSTRATION_SEEDS)))
        if any(self.names(word, level.mission) for word in request.held_out):
            return None
        bot, executed, ended, reward = BabyAIBot(level), None, False, 0.0
        while not ended and len(steps) < request.step_limit:
            try:
                chosen = int(bot.replan(executed))
            except (AssertionError, DisappearedBoxError):  # how the bot says that it has no way on
                return None
            executed = int(rng.choice(MOVES)) if rng.random() < request.noise else chosen
            image, view = env.observation(observation)["image"], observation["image"][..., :2]
            observation, reward, terminated, truncated, _ = level.step(executed)
            carried = level.carrying.encode()[:2] if level.carrying else (0, 0)
            steps.append((image, [chosen], [executed], (view, carried), float(reward > 0)))
            ended = terminated or truncated
        images, actions, executed_actions, scenes, rewards = map(list, zip(*steps, strict=True))
        if not reward or {level.carrying.type, level.carrying.color} & set(request.held_out):
            return None
        missions = [level.mission] * len(steps)
        return Demonstration(images, missions, actions, np.array(scenes, SCENE), rewards, None, executed_actions)

    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterator[Demonstration]:
        env = RGBImgPartialObsWrapper(_level(), tile_size=TILE_SIZE)
        for rng in map(request.rng, numbers):
            found = next(filter(None, (self._attempt(env, request, rng) for _ in range(PATIENCE))), None)
            if found is None:
                raise InputError(f"No mission is left to demonstrate without {', '.join(request.held_out)}.")
            yield found

    def describe(self, scenes: np.ndarray, rng: random.Random) -> Iterator[str]:
        for view, is_object in zip(scenes["view"], _is_object(scenes["view"]), strict=True):
            in_view = [(IDX_TO_COLOR[color], IDX_TO_OBJECT[kind]) for kind, color in view[is_object].tolist()]
            yield narrator.describe(rng, in_view)

    def trial(self, task: str, word: str, seed: int) -> gymnasium.Env:
        return Scored(RGBImgPartialObsWrapper(_Naming(_level(), word), tile_size=TILE_SIZE))

    def involves(self, word: str, scenes: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"picks up": _fits(word, scenes["carried"])}

    def shows(self, word: str, scenes: np.ndarray) -> np.ndarray:
        return _fits(word, scenes["view"]).max(axis=(1, 2))

    def scripts(self) -> Mapping[str, Script]:
        return {"demonstrator": _bot, "chance": _random_picker}
