"""The house's demonstrations as a Minari dataset, with nothing lost."""

import itertools
import os
import shutil
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError, require
from ...data.minari_import import CHOSEN
from ...data.records import from_records
from ...envs.house.phrases import answer_of
from ...envs.house.tasks import TASKS
from ...envs.house.types import Action, State
from ...envs.house.world import TIME_LIMIT, World
from ...envs.types import OUTCOMES, RUNNING, SUCCESS, TIMEOUT
from ..config.stored import record_of
from ..datasets.collection import scenes_of
from ..runtime.progress import progress, say
from .stored import world_of_demonstrations

DESCRIPTION = (
    "Scripted demonstrations in the innerspeech house. The actions are those carried out, noise included. "
    f"The info {CHOSEN} holds the demonstrator's own choice, with the last repeated for the final observation."
)
UNFINISHED = (RUNNING, TIMEOUT)


class Endings(NamedTuple):
    """What follows each episode's last step. Minari needs it, and it is not stored, since a learner never sees it."""

    states: Any
    texts: list[str]
    terminated: np.ndarray
    doubts: list[str]  # sentences on what the folder does not tell


def _movements(data: Demonstrations, choices: np.ndarray) -> dict[str, np.ndarray]:
    columns = choices.astype(np.int64).T
    return {name: column + low for (name, (low, _)), column in zip(data.movement.items(), columns, strict=True)}


def _step_limit(folder: Path) -> int:
    """0 if it is not recorded."""
    return min(record_of(folder)["settings"].get("demonstrations", {}).get("step_limit", 0), TIME_LIMIT)


def _endings(data: Demonstrations, world: World) -> Endings:
    """Physics is the same for every task, so a replay gives the last scene. Texts and rules may be the user's own."""
    scenes, firsts = scenes_of(data.folder), np.concatenate([steps["first"] for steps in data.steps.shards()])
    lasts = np.flatnonzero(np.roll(firsts, -1))
    steps, before = data.steps.take(lasts), from_records(State, scenes.take(lasts)["state"])
    executed = _movements(data, steps["executed_movement"])
    said = [answer_of(data.texts[index]) for index in steps["executed_speech"]]
    action = Action._make(np.array([*executed.values(), said], np.int32))
    states, replayed = jax.device_get(jax.jit(jax.vmap(world.step))(before, action))

    rewarded, lengths, doubts = steps["reward"] > 0, states.time, []
    at_limit = ~rewarded & (lengths >= (_step_limit(data.folder) or lengths[~rewarded].max(initial=0)))
    terminated, own = ~at_limit, scenes.details.get("own_tasks")
    fits_built_in = (
        all(text == "" or world.phrases[index : index + 1] == (text,) for index, text in enumerate(data.texts))
        and (states.goal.task < len(TASKS)).all()
        and np.array_equal(replayed == SUCCESS, rewarded)
        and (replayed[terminated] != RUNNING).all()
    )
    is_recorded = "own_tasks" in scenes.details  # which the first release did not do
    if own is None and (is_recorded or fits_built_in):
        phrases, terminated = dict(enumerate(world.phrases)), ~np.isin(replayed, UNFINISHED)
        if scenes.details.get("varied"):
            phrases = {}
        if not is_recorded and at_limit.any():
            doubts.append(
                f"The demonstrations do not record their tasks, and fit the built-in ones, so those decided whether "
                f"each of the {at_limit.sum():,} episodes at the step limit failed or was cut."
            )
    else:
        phrases = {index: text for index, text in enumerate(data.texts) if text}
        if own:
            worded = [replace(TASKS[0], wordings=tuple(wordings)) for wordings in own["wordings"]]
            phrases = dict(enumerate(World(kinds=world.kinds, tasks=worded).phrases))
            for number, outcome in own["unrewarded"].items():
                terminated[int(number)], at_limit[int(number)] = OUTCOMES.index(outcome) not in UNFINISHED, False
        if at_limit.any():
            doubts.append(
                f"{at_limit.sum():,} episodes at the step limit are marked as truncated, though one may have failed in "
                "its very last step: that is not stored. Collect them again, in one go, to have it."
            )

    texts, goal = [data.texts[index] for index in steps["text"]], states.goal
    just_told = np.flatnonzero(lengths == goal.delay)  # the instruction appears in the final observation alone
    for episode in just_told:
        texts[episode] = phrases.get(goal.instruction[episode], "")
    if lost := sum(not texts[episode] for episode in just_told):
        doubts.append(
            f"The final text of {lost:,} episodes is left empty: their instruction came just then, and is not stored. "
            "Collect them again to have it."
        )
    return Endings(states, texts, terminated, doubts)


def _episodes(data: Demonstrations, world: World, endings: Endings) -> Iterator[list[Any]]:
    """The episodes of each shard."""
    from minari.data_collector import EpisodeBuffer

    texts, draw = np.array(data.texts, object), jax.jit(lambda scene: world.render(scene).image)

    def episode(number: int, frames: np.ndarray, steps: np.ndarray) -> Any:
        final = np.asarray(draw(jax.tree.map(lambda field: field[number], endings.states.scene)))
        padded, is_last = steps[[*range(len(steps)), -1]], np.arange(len(steps)) == len(steps) - 1
        return EpisodeBuffer(
            observations={
                "image": np.concatenate([frames, final[None]]),
                "text": [*texts[steps["text"]], endings.texts[number]],
            },
            actions={**_movements(data, steps["executed_movement"]), "text": list(texts[steps["executed_speech"]])},
            rewards=steps["reward"],
            terminations=is_last & endings.terminated[number],
            truncations=is_last & ~endings.terminated[number],
            infos={CHOSEN: {**_movements(data, padded["movement"]), "text": list(texts[padded["speech"]])}},
        )

    numbers = itertools.count()
    for frames, steps in zip(data.frames.shards(), data.steps.shards(), strict=True):
        starts = np.flatnonzero(steps["first"])[1:]
        parts = zip(np.split(frames, starts), np.split(steps, starts), strict=True)
        yield [episode(next(numbers), *part) for part in parts]


def export_dataset(folder: Path, dataset_id: str) -> Path:
    """Writes the dataset among Minari's local ones, whole or not at all, and returns its folder."""
    minari = require("minari", extra="minari")
    from ...envs.house import gym_spaces

    if root := os.environ.get("MINARI_DATASETS_PATH"):  # Minari joins a relative one to itself
        os.environ["MINARI_DATASETS_PATH"] = str(Path(root).absolute())
    data = Demonstrations(folder)
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise InputError(f"{dataset_id!r} is no Minari id: write one like innerspeech/background-v0.") from None
    if (path := minari.storage.get_dataset_path(dataset_id)).exists():
        raise InputError(f"The dataset {dataset_id} is already in {path}. Delete it, or raise the version.")
    world = world_of_demonstrations(folder)
    endings = _endings(data, world)
    with warnings.catch_warnings(), progress("Exporting", len(data)) as advance:
        warnings.simplefilter("ignore")  # Minari asks for an author and an address, which are the user's to give
        try:
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                [],
                observation_space=gym_spaces.observation_space(world.width, world.height, data.texts + endings.texts),
                action_space=gym_spaces.action_space(),
                algorithm_name="scripted demonstrator",
                description=" ".join([DESCRIPTION, *endings.doubts]),
                jpeg_encoding=False,
            )
            for episodes in _episodes(data, world, endings):
                dataset.update_dataset_from_buffer(episodes)
                advance(sum(len(episode.rewards) for episode in episodes))
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)
            raise
    for doubt in endings.doubts:
        say(doubt)
    return path
