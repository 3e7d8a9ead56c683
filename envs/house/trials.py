"""The house's trials as rows of a queue, and the episode that each row begins."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...data.errors import InputError
from ...data.phrases import is_named
from ..domain import split_index
from ..examiner import Trial
from ..keys import episode_key, policy_key
from . import wording
from .kinds import COLORS
from .types import NOTHING, PLACEMENTS, State
from .world import World, with_twin


class _Row(NamedTuple):
    houses: jax.Array
    seed: jax.Array
    episode: jax.Array
    task: jax.Array
    kind: jax.Array
    companion: jax.Array
    placement: jax.Array
    color: jax.Array  # of the target, or NOTHING to leave it to chance
    instruction: jax.Array  # a phrase's index, or NOTHING for the task's own


# Columns of a queue.
COMPANION_COLUMN, INSTRUCTION = map(_Row._fields.index, ("companion", "instruction"))


@cache
def beginning(world: World) -> Callable[[jax.Array], tuple[State, jax.Array]]:
    """Starts the episode that a row of `queue_of` describes."""

    def begin(numbers: jax.Array) -> tuple[State, jax.Array]:
        row = _Row(*numbers)
        key = episode_key(row.houses, row.seed, row.episode)
        scene, goal, time = world.reset(key, row.task, row.kind, row.companion, placement=row.placement)
        painted = (row.color != NOTHING) & (jnp.arange(len(scene.things.color)) == goal.target)
        scene = scene._replace(things=scene.things._replace(color=jnp.where(painted, row.color, scene.things.color)))
        goal = goal._replace(instruction=jnp.where(row.instruction == NOTHING, goal.instruction, row.instruction))
        state = with_twin(jax.random.fold_in(key, 101), State(scene, goal, time), row.companion == row.kind)
        return state, policy_key(row.seed, row.episode)

    return begin


def _has_twins(trial: Trial) -> bool:
    return trial.companion in trial.objects


def _named_colors(world: World, trial: Trial) -> list[int]:
    """Those that the trial's instruction gives its object."""
    names = (*world.kinds[world.kind_index(trial.objects[0])].names, "{object}")
    if not (text := trial.instruction):  # `is_named` takes over a second at its first use
        return []
    return [index for index, color in enumerate(COLORS) if any(is_named(f"{color} {name}", text) for name in names)]


def subject_asked(world: World, text: str, task: str | None, word: str | None) -> tuple[str, str | None]:
    """The task and the object that an instruction is scored on: those given, unless it asks for others."""
    if not text.strip():
        raise InputError("--instruction is empty. Leave it out for the task's own.")
    if unknown := set(wording.slots_in(text)) - set(wording.SLOTS):
        raise InputError(f"--instruction has no slot {{{min(unknown)}}}: use {{{'}, {'.join(wording.SLOTS)}}}.")
    tasks = wording.tasks_asked(text)
    if task is None and len(tasks) != 1:
        raise InputError(
            f"Say with --task what --instruction asks for: {', '.join(each.name for each in world.tasks)}."
        )
    if task is not None and len(tasks) == 1 and tasks != [task] and tasks[0] not in wording.PRELIMINARIES:
        raise InputError(f"--instruction asks for {tasks[0]}, and would be scored as {task}. Change it or --task.")
    named = [kind.name for kind in world.kinds if kind.portable and kind.is_named_in(text)]
    if not {"object", "an_object"}.isdisjoint(wording.slots_in(text)):
        return task or tasks[0], word
    if word is None and len(named) != 1:
        found = f"the {' and the '.join(named)}" if named else "no object of the house"
        raise InputError(f"--instruction names {found}. Say with --object which is meant.")
    if named and word not in (None, *named):
        raise InputError(
            f"--instruction names the {named[0]}, and would be scored on the {word}. Change it or --object."
        )
    return task or tasks[0], word or named[0]


def check_trial(world: World, trial: Trial) -> None:
    """Refuses a trial in which the agent could not know what it is scored on."""
    task, text, name = world.tasks[world.task_index(trial.task)], trial.instruction, trial.objects[0]
    colors = _named_colors(world, trial)
    if trial.companion is not None:
        world.kind_index(trial.companion)
    if _has_twins(trial) and not (task.allows_twins and trial.placement != "absent"):
        allowed = ", ".join(each.name for each in world.tasks if each.allows_twins)
        raise InputError(f"A second {name} needs a first that is not absent, and one of the tasks {allowed}.")
    if text is None:
        return
    if task.landmark and "{landmark}" not in text:
        raise InputError(f"Each episode of {task.name} has its own landmark. Write {{landmark}} in --instruction.")
    if len(colors) > 1:
        raise InputError(f"--instruction gives the {name} several colours. Name one, or write {{color}}.")
    if _has_twins(trial) and not (colors or {"object", "an_object", "color"} & set(wording.slots_in(text))):
        raise InputError(f"With a second {name}, --instruction must say which. Name a colour, or write {{color}}.")


def queue_of(world: World, trials: Sequence[Trial], episodes: int, seed: int) -> np.ndarray:
    def rows(trial: Trial) -> np.ndarray:
        columns = (
            split_index(trial.houses or "evaluation"),
            seed,
            np.arange(episodes),
            world.task_index(trial.task),
            np.resize([world.kind_index(name) for name in trial.objects], episodes),
            NOTHING if trial.companion is None else world.kind_index(trial.companion),
            PLACEMENTS.index(trial.placement or ("room" if _has_twins(trial) else None)),
            next(iter(_named_colors(world, trial)), NOTHING),
            NOTHING,
        )
        return np.stack(np.broadcast_arrays(*columns), axis=1, dtype=np.int32)

    return np.concatenate([rows(trial) for trial in trials])


def is_reworded(trial: Trial) -> bool:
    return bool(trial.instruction or trial.wording) or _has_twins(trial)


def instruction_of(world: World, trial: Trial, state: State, seed: int, episode: int) -> str:
    """For the episode of a reworded trial that begins with `state`."""
    subject = wording.subject_of(world.kinds, world.kind_asked_about(state.goal), state)
    if trial.wording:
        rng = random.Random(f"{trial.houses} {seed} {episode}")
        return wording.unseen(rng, trial.task, subject, negated=trial.wording == "two nouns")
    if _named_colors(world, trial):
        subject = subject._replace(has_twin=False)  # the text tells them apart already
    return wording.filled(trial.instruction or world.tasks[world.task_index(trial.task)].wordings[0], subject)
