"""What the caption page shows: the frames of demonstrations, or a user's images."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.files import atomic_write
from ...data.frame_captions import checksum, checksums
from ...data.images import ImagesByDigest, list_images, load_picture
from ...data.importing import Dataset
from ...data.labels import LabelFile, read_labels
from ...data.shards import file_digest
from ...data.table import Table
from ...data.typed_captions import FrameFinder
from ..runtime.progress import say

WIDTH, HEIGHT = 320, 240
SHARPEST = 1080  # the most rows of pixels that a page is sent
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


def count_of_other_frames(labels: LabelFile, frames: Table) -> int:
    stored = read_labels(labels.path)
    if photos := [label.get("image") for label in stored if type(label.get("frame")) is not int]:
        raise InputError(f"{labels.path} holds captions of a folder of images, such as {photos[0]}. Use another --out.")
    actual = checksums(frames, [label["frame"] for label in stored])
    return sum(label.get("checksum") != sum_ for label, sum_ in zip(stored, actual, strict=True))


def numbers_in(item: str, count: int, frames: Table) -> list[int]:
    """A frame's item is numbers between colons: its row first, and its checksum last."""
    try:
        numbers = [int(part) for part in item.split(":")]
    except ValueError:
        numbers = []
    if len(numbers) != count or not 0 <= numbers[0] < len(frames) or checksum(frames.take(numbers[:1])) != numbers[-1]:
        raise InputError(UNKNOWN_ITEM)
    return numbers


def keep_frame(image: np.ndarray, row: int, sum_: int, folder: Path) -> dict[str, Any]:
    path = folder / f"frame-{row}-{sum_:08x}.png"
    if not path.exists():
        with atomic_write(path) as file:
            Image.fromarray(image).save(file, "PNG")
    return {"image": path.name, "frame": row, "checksum": sum_}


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
        count_of_other_frames(labels, self._frames)  # refuses captions of photos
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
        row, sum_ = numbers_in(item, 2, self._frames)
        return keep_frame(self._frames.take([row])[0], row, sum_, self._images) | self._finder.place(row)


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
