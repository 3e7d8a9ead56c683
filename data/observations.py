"""How an agent's observations were made for its training, so that acting can supply the same."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from .errors import InputError
from .spaces import Keys

THUMBNAIL = 4, 4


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
    """Frames are always RGB, of the size in the agent's card. An agent without a dataset has these defaults."""

    keys: dict[str, Keys] = field(default_factory=dict)
    """Where an observation holds the `image` and the `text`."""
    left_out: tuple[str, ...] = ()
    """Its other parts."""
    range: tuple[int, int] = (0, 255)
    """Of a pixel's values."""
    jpeg: bool = False
    """Whether the frames had been through JPEG."""
    source: Source | None = None
    opening: tuple[int, ...] = ()
    """A thumbnail of the episodes' first frames, which tells views apart where there is no `source`."""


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
    """One image or a batch, as uint8. Anything that would have to be scaled is refused, since its scale is a guess."""
    image = np.asarray(image)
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
