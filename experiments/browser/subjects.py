"""What the caption page shows: things in the demonstrations' frames, or a user's own images."""

import random
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from PIL import Image, ImageDraw

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.files import atomic_write
from ...data.frame_captions import checksum
from ...data.images import list_images, load_picture
from ...data.records import from_records
from ...envs.house.narrator import VISIBLE_SHARE
from ...envs.house.render import bounding_boxes, render
from ...envs.house.types import Scene
from ..datasets.collection import scenes_of
from ..datasets.worlds import world_of_demonstrations
from ..runtime.progress import say

WIDTH, HEIGHT = 320, 240
DOT, MARGIN = 3, 3


class Shown(NamedTuple):
    item: str
    image: np.ndarray


class Subjects(Protocol):
    """An item's name says all about it, so a caption can be sent to a server that has restarted since."""

    prompt: str

    def draw(self) -> Shown: ...

    def keep(self, item: str) -> dict[str, Any]:
        """Makes sure that the item's image is on disk, and returns what to store beside its caption."""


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

        self._look = jax.jit(look)
        self.draw()  # so that nobody waits for the compiler

    def _eligible(self, states: np.ndarray) -> np.ndarray:
        """`[frame, thing]`: those that a learner's smaller frame shows too."""
        visible = states["shares"] >= VISIBLE_SHARE
        return visible if self._kind is None else visible & (states["state"]["scene"]["things"]["kind"] == self._kind)

    def _view(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        return jax.device_get(self._look(from_records(Scene, self._states.take([row])["state"]["scene"][0])))

    def draw(self) -> Shown:
        row = int(random.choice(self._rows))
        thing, (image, boxes) = random.choice(np.flatnonzero(self._eligible(self._states.take([row])))), self._view(row)
        return Shown(f"{row}:{thing}:{checksum(self._frames.take([row]))}", with_dotted_box(image, boxes[thing]))

    def keep(self, item: str) -> dict[str, Any]:
        try:
            row, thing, sum_ = map(int, item.split(":"))
        except ValueError:
            row = thing = sum_ = -1
        things = self._states.take([row])["state"]["scene"]["things"]["kind"][0]
        if not (
            0 <= row < len(self._frames) and 0 <= thing < len(things) and checksum(self._frames.take([row])) == sum_
        ):
            raise InputError("That frame is not among this server's. Skip to the next.")
        (image, boxes), path = self._view(row), self._images / f"frame-{row}-{sum_:08x}.png"
        if not path.exists():
            with atomic_write(path) as file:
                Image.fromarray(image).save(file, "PNG")
        highlighted = {"highlighted": self._world.kinds[things[thing]].name, "box": boxes[thing].tolist()}
        return {"image": path.name, "frame": row, "checksum": sum_, **highlighted}


class OwnImages:
    prompt = "Describe this image, so that someone else could pick it out from others."

    def __init__(self, folder: Path) -> None:
        self._paths = {path.relative_to(folder).as_posix(): path for path in list_images(folder)}
        self._folder, self._waiting = folder, list[str]()
        self.draw()
        self._waiting = []

    def draw(self) -> Shown:
        """Each image comes once before any comes again."""
        while self._paths:
            self._waiting = self._waiting or random.sample(list(self._paths), len(self._paths))
            name = self._waiting.pop()
            try:
                name.encode()
                return Shown(name, load_picture(self._paths[name], 2 * WIDTH))
            except (InputError, UnicodeError) as error:
                say(f"Left out: {error}")
                del self._paths[name]
        raise InputError(f"{self._folder} holds neither demonstrations nor a usable image.")

    def keep(self, item: str) -> dict[str, Any]:
        if item not in self._paths:
            raise InputError("That image is not among this server's. Skip to the next.")
        return {"image": item}
