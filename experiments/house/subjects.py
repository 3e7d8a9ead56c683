"""What the caption page shows of the house: a frame, with one thing in it marked."""

import random
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image, ImageDraw

from ...data.compiling import lightly_jit
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import checksum
from ...data.labels import LabelFile
from ...data.records import from_records
from ...envs.house.narrator import VISIBLE_SHARE
from ...envs.house.render import render
from ...envs.house.types import Scene
from ...envs.house.worlds import HEIGHT, WIDTH
from ...envs.render import bounding_boxes
from ..browser.subjects import UNKNOWN_ITEM, Shown, count_of_other_frames, keep_frame, numbers_in
from ..datasets.collection import scenes_of
from ..runtime.progress import say
from .stored import world_of_demonstrations

DOT, MARGIN = 3, 3


def with_dotted_box(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """White between the red dots keeps the box visible on a red thing."""
    picture, (height, width, _) = Image.fromarray(image), image.shape
    limits = [width - 1, height - 1] * 2
    left, top, right, bottom = np.clip(box + np.array([-1, -1, 1, 1]) * MARGIN, 0, limits).tolist()
    mask = Image.new("1", picture.size)
    ImageDraw.Draw(mask).rectangle((left, top, right, bottom), outline=1, width=2)
    rows, columns = np.indices((height, width))
    dots = np.where(((rows // DOT + columns // DOT) % 2 == 0)[..., None], (255, 0, 0), (255, 255, 255))
    return np.where(np.array(mask)[..., None], dots, image).astype(np.uint8)


class HouseFrames:
    prompt = (
        "Describe the object in the dotted red rectangle and what is around it, "
        "so that someone else in the room could tell which one you mean."
    )

    def __init__(self, demonstrations: Path, kind: str | None, images: Path) -> None:
        self._world, self._images = world_of_demonstrations(demonstrations), images
        self._states, self._frames = scenes_of(demonstrations), Demonstrations(demonstrations).frames
        names = [each.name for each in self._world.kinds]
        if kind is not None and kind not in names:
            raise InputError(f"There is no object {kind!r}: choose from {', '.join(names)}.")
        self._kind = None if kind is None else names.index(kind)
        self._rows = np.flatnonzero(np.concatenate([self._eligible(s).any(axis=1) for s in self._states.shards()]))
        if not len(self._rows):
            raise InputError(f"No frame in {demonstrations} shows the {kind or 'objects'}.")

        def look(scene: Scene) -> tuple[jax.Array, jax.Array]:
            frame = render(self._world.catalogue, scene, WIDTH, HEIGHT)
            return frame.image, bounding_boxes(frame.ids)

        self._look = lightly_jit(look)
        self.draw()  # so that nobody waits for the compiler

    def _eligible(self, states: np.ndarray) -> np.ndarray:
        """`[frame, thing]`: those that a learner's smaller frame shows too."""
        visible = states["shares"] >= VISIBLE_SHARE
        return visible if self._kind is None else visible & (states["state"]["scene"]["things"]["kind"] == self._kind)

    def _view(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        return jax.device_get(self._look(from_records(Scene, self._states.take([row])["state"]["scene"][0])))

    def resume(self, labels: LabelFile) -> None:
        """Each caption's frame is kept under its checksum, so a captioner can train on those of several runs."""
        if others := count_of_other_frames(labels, self._frames):
            say(
                f"{others:,} captions in {labels.path} are of other demonstrations. `captioner train` takes such a "
                "mixture, but `minari train` refuses it: for that, stop now and use another --out."
            )

    def left(self) -> None:
        return None

    def draw(self) -> Shown:
        row = int(random.choice(self._rows))
        thing, (image, boxes) = random.choice(np.flatnonzero(self._eligible(self._states.take([row])))), self._view(row)
        return Shown(f"{row}:{thing}:{checksum(self._frames.take([row]))}", with_dotted_box(image, boxes[thing]))

    def keep(self, item: str) -> dict[str, Any]:
        row, thing, sum_ = numbers_in(item, 3, self._frames)
        things = self._states.take([row])["state"]["scene"]["things"]["kind"][0]
        if not 0 <= thing < len(things):
            raise InputError(UNKNOWN_ITEM)
        image, boxes = self._view(row)
        highlighted = {"highlighted": self._world.kinds[things[thing]].name, "box": boxes[thing].tolist()}
        return keep_frame(image, row, sum_, self._images) | highlighted
