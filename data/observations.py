"""How an agent's observations were made for its training, so that acting can supply the same."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from .errors import InputError
from .limits import MOST_FRAME_PIXELS
from .spans import Span

IMAGE, TEXT = "image", "text"  # the names of these parts of an observation, unless training gave them others
USUAL_FPS = 2  # of a film or an export, where a world has no clock
THUMBNAIL = 4, 4
WIDTH_STEP = 16  # so that a scaled camera is a whole number of cells wide

Size = tuple[int, int]  # width and height


@dataclass(frozen=True)
class Camera:
    name: str
    recorded: Size
    scaled: Size


@dataclass(frozen=True)
class Source:
    """The environment in which a dataset was recorded, as the dataset states it."""

    id: str
    options: dict[str, Any]
    wrappers: tuple[str, ...]
    """Those that may have changed its frames."""
    first_seed: int | None
    first_checksum: int
    """Of the frame that this seed gave."""


@dataclass(frozen=True)
class Observed:
    """With these defaults, an observation is one RGB image of the size in the agent's card, and a text."""

    cameras: tuple[Camera, ...] = ()
    """The agent's frame is their images, side by side."""
    states: dict[str, tuple[Span, ...]] = field(default_factory=dict)
    """Each vector by name, with the span of each of its numbers in the demonstrations."""
    text: str | None = None
    """Where a dataset had the instruction."""
    left_out: tuple[str, ...] = ()
    """The observation's other parts."""
    fps: float | None = None
    """Steps in a second, if the demonstrations say."""
    range: tuple[int, int] = (0, 255)
    """Of a pixel's values."""
    jpeg: bool = False
    """Whether the frames had been through JPEG."""
    source: Source | None = None
    opening: tuple[int, ...] = ()
    """A thumbnail of the episodes' first frames, which tells views apart where there is no `source`."""

    @property
    def state_names(self) -> list[str]:
        """Of each number of the states, in their order."""
        return [f"{name}.{index}" for name, spans in self.states.items() for index in range(len(spans))]

    def cameras_of(self, width: int, height: int) -> tuple[Camera, ...]:
        """Of frames of this size. Where none is recorded, the whole frame is one camera's."""
        return self.cameras or (Camera(IMAGE, (width, height), (width, height)),)


def side_by_side(sizes: Mapping[str, Size], height: int | None) -> tuple[Camera, ...]:
    """All get the lowest one's height, or `height` if that is lower still, and keep about their shape."""
    common = min(min(own, height or own) for _, own in sizes.values())

    def width(size: Size) -> int:
        return size[0] if size[1] == common else WIDTH_STEP * max(1, round(size[0] * common / size[1] / WIDTH_STEP))

    if (pixels := common * sum(map(width, sizes.values()))) > MOST_FRAME_PIXELS:
        raise InputError(
            f"The agent's frames would have {pixels:,} pixels, and the limit is {MOST_FRAME_PIXELS:,}. "
            "Give a lower --height, or leave out a camera."
        )
    return tuple(Camera(name, size, (width(size), common)) for name, size in sizes.items())


def scaled(image: np.ndarray, camera: Camera) -> np.ndarray:
    """One image or a batch. The import and the actor both call this, so they give the same pixels."""
    if camera.scaled == camera.recorded:
        return image
    if image.ndim > 3:
        return np.stack([scaled(each, camera) for each in image])
    return np.asarray(Image.fromarray(image).resize(camera.scaled, Image.Resampling.BOX))


def through_jpeg(image: np.ndarray) -> np.ndarray:
    """One image or a batch, as Minari stores it: with Pillow's default quality."""
    if image.ndim > 3:
        return np.stack(list(map(through_jpeg, image)))
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG")
    return np.array(Image.open(file))


def thumbnail(images: np.ndarray) -> tuple[int, ...]:
    mean = Image.fromarray(np.mean(images, axis=0).astype(np.uint8))
    return tuple(np.array(mean.resize(THUMBNAIL, Image.Resampling.BOX)).ravel().tolist())


def as_pixels(image: Any, width: int, height: int, allowed: tuple[int, int] = Observed.range) -> np.ndarray:
    """One image or a batch, as uint8. Floats from 0 to 1 with the channels first are PyTorch's and LeRobot's way.

    Anything else that would have to be scaled is refused, since its scale is a guess.
    """
    image = np.asarray(image)
    is_tensor = image.dtype.kind == "f" and image.shape[-3:] == (3, height, width) != (height, width, 3)
    if is_tensor and image.min() >= 0 and image.max() <= 1:
        image = np.rint(255 * np.moveaxis(image, -3, -1)).astype(np.uint8)
    if image.shape[-3:] != (height, width, 3) or image.ndim > 4:
        raise InputError(f"This agent sees {width}×{height} RGB images, and got an array of shape {image.shape}.")
    low, high = image.min(), image.max()
    fits = allowed[0] <= low and high <= allowed[1]
    if image.dtype == np.uint8 and fits:
        return image
    is_deep = image.dtype in (np.uint16, bool)
    if is_deep or not fits or (image.dtype.kind == "f" and (high == 1 or (image % 1).any())):
        raise InputError(
            f"This agent sees whole-numbered pixels from {allowed[0]} to {allowed[1]}, and got {image.dtype} ones from "
            f"{low:g} to {high:g}. Give it uint8 frames, as they were before any scaling."
        )
    return image.astype(np.uint8)


def may_change_frames(entry_point: str) -> bool:
    """Of a Gymnasium wrapper, by where its class is defined."""
    is_stock = entry_point.startswith(("gymnasium.wrappers.", "minari."))
    return not is_stock or any(part in entry_point for part in ("observation", "atari"))
