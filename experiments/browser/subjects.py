"""What the caption page shows: things in the house's frames, other demonstrations' frames, or a user's images."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from PIL import Image, ImageDraw

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.files import atomic_write
from ...data.frame_captions import checksum, checksums
from ...data.images import ImagesByDigest, list_images, load_picture
from ...data.importing import Dataset
from ...data.labels import LabelFile, read_labels
from ...data.records import from_records
from ...data.shards import file_digest
from ...data.table import Table
from ...data.typed_captions import FrameFinder
from ...envs.house.narrator import VISIBLE_SHARE
from ...envs.house.render import render
from ...envs.house.types import Scene
from ...envs.render import bounding_boxes
from ..datasets.collection import scenes_of
from ..datasets.worlds import world_of_demonstrations
from ..runtime.progress import say

WIDTH, HEIGHT = 320, 240
SHARPEST = 1080  # the most rows of pixels that a page is sent
DOT, MARGIN = 3, 3
PASSES_PER_CAPTION = 3  # an image that people keep skipping must not hold up the others for ever
UNKNOWN_ITEM = "That image is not among this server's. Skip to the next."


class Shown(NamedTuple):
    item: str
    image: np.ndarray
    digest: str | None = None  # of the file, where the item is only its name
    task: str = ""  # the instruction of a demonstration's frame


class Subjects(Protocol):
    """An item's name says all about it, so a caption can be sent to a server that has restarted since."""

    prompt: str

    def resume(self, labels: LabelFile) -> None:
        """Takes up the captions so far, and refuses any that are of other images."""

    def draw(self) -> Shown: ...

    def left(self) -> int | None:
        """How many images have no caption, where each is meant to get one."""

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


def _count_of_other_frames(labels: LabelFile, frames: Table) -> int:
    stored = read_labels(labels.path)
    if photos := [label.get("image") for label in stored if type(label.get("frame")) is not int]:
        raise InputError(f"{labels.path} holds captions of a folder of images, such as {photos[0]}. Use another --out.")
    actual = checksums(frames, [label["frame"] for label in stored])
    return sum(label.get("checksum") != sum_ for label, sum_ in zip(stored, actual, strict=True))


def _numbers_in(item: str, count: int, frames: Table) -> list[int]:
    """A frame's item is numbers between colons: its row first, and its checksum last."""
    try:
        numbers = [int(part) for part in item.split(":")]
    except ValueError:
        numbers = []
    if len(numbers) != count or not 0 <= numbers[0] < len(frames) or checksum(frames.take(numbers[:1])) != numbers[-1]:
        raise InputError(UNKNOWN_ITEM)
    return numbers


def _keep_frame(image: np.ndarray, row: int, sum_: int, folder: Path) -> dict[str, Any]:
    path = folder / f"frame-{row}-{sum_:08x}.png"
    if not path.exists():
        with atomic_write(path) as file:
            Image.fromarray(image).save(file, "PNG")
    return {"image": path.name, "frame": row, "checksum": sum_}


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

    def resume(self, labels: LabelFile) -> None:
        """Each caption's frame is kept under its checksum, so a captioner can train on those of several runs."""
        if others := _count_of_other_frames(labels, self._frames):
            say(
                f"{others:,} captions in {labels.path} are of other demonstrations. `captioner train` takes such a "
                "mixture, but `teach` and `minari train` refuse it: for those, stop now and use another --out."
            )

    def left(self) -> None:
        return None

    def draw(self) -> Shown:
        row = int(random.choice(self._rows))
        thing, (image, boxes) = random.choice(np.flatnonzero(self._eligible(self._states.take([row])))), self._view(row)
        return Shown(f"{row}:{thing}:{checksum(self._frames.take([row]))}", with_dotted_box(image, boxes[thing]))

    def keep(self, item: str) -> dict[str, Any]:
        row, thing, sum_ = _numbers_in(item, 3, self._frames)
        things = self._states.take([row])["state"]["scene"]["things"]["kind"][0]
        if not 0 <= thing < len(things):
            raise InputError(UNKNOWN_ITEM)
        image, boxes = self._view(row)
        highlighted = {"highlighted": self._world.kinds[things[thing]].name, "box": boxes[thing].tolist()}
        return _keep_frame(image, row, sum_, self._images) | highlighted


def _in_a_row(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """All at the height of the highest."""
    height = min(max(map(len, pictures)), SHARPEST)
    sizes = [(max(1, each.shape[1] * height // len(each)), height) for each in pictures]
    return np.hstack([np.array(Image.fromarray(each).resize(size)) for each, size in zip(pictures, sizes, strict=True)])


class StoredFrames:
    """Of demonstrations from anywhere but the house, which have pixels and no scenes."""

    prompt = "Describe what you see, naming each thing in it."

    def __init__(self, data: Demonstrations, images: Path, dataset: Dataset | None = None) -> None:
        """With their `dataset`, frames are shown as they were recorded, and not as the agent sees them."""
        self._data, self._frames, self._images, self._dataset = data, data.frames, images, dataset
        self._episodes, self._finder = data.episodes(), FrameFinder(data)

    def resume(self, labels: LabelFile) -> None:
        _count_of_other_frames(labels, self._frames)  # refuses captions of photos
        stored = read_labels(labels.path)
        if any(self._finder.find(label) is None and not self._finder.may_be_left_out(label) for label in stored):
            raise InputError(f"{labels.path} holds captions of other demonstrations' frames. Use another --out.")

    def left(self) -> None:
        return None

    def draw(self) -> Shown:
        row = random.randrange(len(self._frames))
        (frame,) = self._frames.take([row])
        number, rows = next((number, rows) for number, rows in self._episodes.items() if row in rows)
        image = _in_a_row(self._dataset.pictures(number, row - rows.start)) if self._dataset else frame
        scale = max(1, min(2 * HEIGHT // image.shape[0], 2 * WIDTH // image.shape[1]))
        task = self._data.texts[self._data.steps.take([row])["text"][0]]
        return Shown(f"{row}:{checksum(frame)}", image.repeat(scale, axis=0).repeat(scale, axis=1), task=task)

    def keep(self, item: str) -> dict[str, Any]:
        row, sum_ = _numbers_in(item, 2, self._frames)
        return _keep_frame(self._frames.take([row])[0], row, sum_, self._images) | self._finder.place(row)


class OwnImages:
    prompt = "Describe this image, so that someone else could pick it out from others."

    def __init__(self, folder: Path) -> None:
        self._folder, self._paths, self._unusable = folder, dict[str, Path](), set[str]()
        self._labels: LabelFile | None = None
        self._captions, self._passes = Counter[str](), Counter[str]()  # a pass is a showing since the last caption
        self._look_again()
        self.draw()  # refuses a folder with nothing to show
        self._passes.clear()

    def _captioned(self, stored: list[dict[str, Any]]) -> list[str]:
        """The image of each caption, under the name that it has now."""
        by_digest = ImagesByDigest(self._folder)

        def image_of(label: dict[str, Any]) -> str | None:
            name = label["image"] if label.get("image") in self._paths else None
            return by_digest.find(label["digest"], name) if "digest" in label else name

        return list(filter(None, map(image_of, stored)))

    def _look_again(self) -> None:
        """Photos may be renamed or removed while the page is served."""
        paths = list_images(self._folder)
        found = {path.relative_to(self._folder).as_posix(): path for path in random.sample(paths, len(paths))}
        if (names := found.keys() - self._unusable) != self._paths.keys():
            self._paths = {name: path for name, path in (self._paths | found).items() if name in names}
            if self._labels:
                self._labels.per_image = self._captions = Counter(self._captioned(read_labels(self._labels.path)))

    def resume(self, labels: LabelFile) -> None:
        self._labels, stored = labels, read_labels(labels.path)
        present = self._captioned(stored)
        if stored and not present:
            raise InputError(
                f"{labels.path} holds captions of images that are not in {self._folder}, "
                f"such as another {stored[0].get('image')}. Use another --out."
            )
        if missing := len(stored) - len(present):
            say(f"{missing:,} captions in {labels.path} are of images that are not in {self._folder}.")
        if unchecked := sum("digest" not in label and label.get("image") in self._paths for label in stored):
            say(
                f"{unchecked:,} captions in {labels.path} have only their image's name. "
                f"If they were not written for {self._folder}, stop now and use another --out."
            )
        labels.per_image = self._captions = Counter(present)

    def left(self) -> int:
        return sum(not self._captions[name] for name in self._paths)

    def _place_in_line(self, name: str) -> tuple[int, int]:
        return self._captions[name] + self._passes[name] // PASSES_PER_CAPTION, self._passes[name]

    def draw(self) -> Shown:
        """Those with the fewest captions come first, in turn."""
        while self._paths:
            name = min(self._paths, key=self._place_in_line)
            if not self._paths[name].is_file():
                self._look_again()
                continue
            self._passes[name] += 1
            try:
                name.encode()
                return Shown(name, load_picture(self._paths[name], 2 * WIDTH), file_digest(self._paths[name]))
            except (InputError, UnicodeError) as error:
                say(f"Left out: {error}")
                del self._paths[name]
                self._unusable.add(name)
        raise InputError(f"{self._folder} holds neither demonstrations nor a usable image.")

    def keep(self, item: str) -> dict[str, Any]:
        if not (item in self._paths and self._paths[item].is_file()):
            raise InputError(UNKNOWN_ITEM)
        del self._passes[item]
        return {"image": item, "digest": file_digest(self._paths[item])}
