"""Teaches a learner a new object from a few boxed frames of it, with no training."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from ....data.errors import InputError
from ....data.files import atomic_write
from ....envs.house.kinds import Kind
from ....envs.house.world import World
from ....envs.house.worlds import world_of
from ....envs.keys import LESSONS
from ...config.settings import to_json
from ...runtime.workspace import Workspace, locked
from ...training.models import TrainedAgent
from ...words.learner import Learner
from ..objects import new_name, read_object, write_preview
from .portraits import AS_SHOWN, portraits

SPARE = 20  # further frames, since the object may be hidden in some
MOST_DRAWN, ZOOM = 10, 4
EXAMPLES, PREVIEW = "examples.png", "preview.png"


class Shown(NamedTuple):
    images: np.ndarray
    boxes: np.ndarray
    looks: np.ndarray


def as_learner(model: TrainedAgent) -> Learner:
    if not isinstance(model, Learner):
        raise InputError(
            "This needs a learner. Use pretrained-learner, or make the agent one with `innerspeech learner train`."
        )
    return model


def show(model: Learner, world: World, name: str, shots: int, seed: int) -> Shown:
    """The first frames in which the agent sees the object at all, in houses that no score uses."""
    objects = np.full(shots + shots // 4 + SPARE, world.kind_index(name), np.int32)
    images, boxes = portraits(world, objects, AS_SHOWN, LESSONS, seed)
    looks, seen = model.looks_in(images, boxes[:, 0])
    if len(rows := np.flatnonzero(seen)[:shots]) < shots:
        raise InputError(f"The agent sees the {name} in only {len(rows)} of {len(seen)} frames. Make it bulkier.")
    return Shown(images[rows], boxes[rows, 0], looks[rows])


def taught(model: Learner, kind: Kind, looks: np.ndarray) -> Learner:
    """The same agent, which knows the kind's names and is scored in a house that may hold it."""
    held_out = (kind.name, *model.origin.held_out)
    origin = replace(
        model.origin, held_out=held_out, novel_captions=len(looks), taught=kind.name, taught_from="synthetic"
    )
    for name in dict.fromkeys(kind.names):
        model = model.with_looks(new_name(name, model.vocabulary), looks)
    return replace(model, added_kinds=[*model.added_kinds, to_json(kind)], origin=origin)


def _draw_examples(shown: Shown, path: Path) -> None:
    strip = np.hstack([*shown.images[:MOST_DRAWN]])
    picture = Image.fromarray(strip.repeat(ZOOM, axis=0).repeat(ZOOM, axis=1))
    for index, box in enumerate(shown.boxes[:MOST_DRAWN]):
        corners = ZOOM * (box + index * shown.images.shape[2] * np.array([1, 0, 1, 0]))
        ImageDraw.Draw(picture).rectangle(corners.tolist(), outline="white", width=2)
    with atomic_write(path) as file:
        picture.save(file, "PNG")


class Showing:
    """Writes only in `out`."""

    def __init__(self, model: TrainedAgent, object_file: Path, out: Path) -> None:
        self.model, self.kind, self.out = as_learner(model), read_object(object_file, model.vocabulary), out
        self.world = world_of(model.width, model.height, [*model.added_kinds, to_json(self.kind)])

    def preview(self) -> Path:
        write_preview(self.world, self.kind, self.out / PREVIEW)
        return self.out / PREVIEW

    def teach(self, shots: int, seed: int) -> Path:
        """Returns the new agent's folder."""
        stage = Workspace(self.out).stage("agent", start=self.model.digest, object=self.kind, shots=shots, seed=seed)

        def make(folder: Path) -> Learner:
            shown = show(self.model, self.world, self.kind.name, shots, seed)
            _draw_examples(shown, self.out / EXAMPLES)
            return taught(self.model, self.kind, shown.looks)

        with locked(self.out):
            stage.model(Learner, make)
        return stage.folder
