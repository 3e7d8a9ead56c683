"""Image files of any format, mode and orientation, as small RGB arrays."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import InputError
from .shards import file_digest

MAX_PIXELS = 120_000_000
# Pictures that phones, cameras and drawing programs write, and Pillow does not read.
_FOREIGN_SUFFIXES = (
    *(".heic", ".heif", ".hif", ".jxl", ".svg"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"),
)


class UnreadableImage(InputError):
    """A file that does not decode. `reason` says why, without the path."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path} {self.reason}."


class OversizedImage(UnreadableImage):
    """An image beyond `MAX_PIXELS`, refused from its header."""


@cache
def image_suffixes() -> frozenset[str]:
    """The lower-case suffixes, dot included, of the formats that Pillow opens."""
    known = Image.registered_extensions()
    not_pictures = {"BUFR", "GRIB", "HDF5", "MPEG"}  # Pillow identifies these and cannot decode them.
    return frozenset(s for s, kind in known.items() if kind in Image.OPEN and kind not in not_pictures)


def _conversion(suffix: str) -> str:
    return f"Convert such files to JPEG, for example with ImageMagick's `mogrify -format jpg *{suffix}`"


def list_images(folder: Path) -> list[Path]:
    """The image files in and below `folder`, sorted, less hidden ones. Other pictures that it skips are logged."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    root = folder.resolve()
    found: list[Path] = []
    skipped: dict[str, list[Path]] = {}  # by the reason
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in (*names, *folders) if not name.startswith(".")):
            is_image = path.suffix.lower() in image_suffixes() and path.is_file()
            if (is_image or path.is_dir()) and path.is_symlink() and not path.resolve().is_relative_to(root):
                skipped.setdefault("Links that lead outside it are not followed. Copy the images in", []).append(path)
            elif is_image:
                found.append(path)
            elif path.suffix.lower() in _FOREIGN_SUFFIXES:
                skipped.setdefault(f"Pillow cannot read that format. {_conversion(path.suffix)}", []).append(path)
    for reason, paths in skipped.items():
        others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        logging.getLogger(__name__).warning(f"Skipped {min(paths).relative_to(folder)}{others} in {folder}. {reason}.")
    return sorted(found)


class ImagesByDigest:
    """Finds an image by its content, however it has been renamed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _names(self) -> dict[str, str]:
        return {
            file_digest(path): path.relative_to(self._folder).as_posix() for path in list_images(self._folder)[::-1]
        }

    def find(self, digest: str, likely: str | None) -> str | None:
        """The other files are read only if `likely` is not the one."""
        return likely if likely and file_digest(self._folder / likely) == digest else self._names.get(digest)


def load_image(path: Path, width: int, height: int) -> np.ndarray:
    """Returns uint8 `[height, width, 3]`: upright, over white, and stretched so that nothing is cut off."""
    return np.array(_open(path, max(width, height)).resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3.0))


def load_picture(path: Path, side: int) -> np.ndarray:
    """As `load_image`, for people: it keeps its proportions, and is at most `side` pixels each way."""
    image = _open(path, side)
    image.thumbnail((side, side))
    return np.array(image)


def _open(path: Path, side: int) -> Image.Image:
    if not path.is_file():
        raise UnreadableImage(path, "is not a file" if path.exists() else "does not exist")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Odd metadata, and sizes that MAX_PIXELS governs.
            return _decode(path, side)
    except Image.DecompressionBombError:
        raise OversizedImage(path, f"is beyond the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        way_on = f". {_conversion(path.suffix)}" if path.suffix.lower() in _FOREIGN_SUFFIXES else ""
        raise UnreadableImage(path, f"is not an image in a format that Pillow reads{way_on}") from None
    except Exception as error:  # Pillow's decoders raise almost any type on damaged data.
        raise UnreadableImage(path, f"cannot be decoded: {str(error).rstrip('.')}") from None


def load_images(
    paths: Iterable[Path], width: int, height: int, report: Callable[[UnreadableImage], object]
) -> Iterator[tuple[Path, np.ndarray]]:
    """One image at a time. Each file that does not decode goes to `report` instead."""
    for path in paths:
        try:
            yield path, load_image(path, width, height)
        except UnreadableImage as error:
            report(error)


def _decode(path: Path, side: int) -> Image.Image:
    # Given a path, Pillow maps a raw TIFF into memory and scrambles it if it is rotated.
    with path.open("rb") as file, Image.open(file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (3 * side, 3 * side))  # Lets a large JPEG decode at a fraction of its size.
        image.load()
        with suppress(Exception):  # Damaged EXIF data leaves the pixels usable.
            ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(layer, mask=layer)
    return canvas


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Rescales deep greyscale, which Pillow's own conversion would clip to white."""
    values = np.array(image, np.float32)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        white = 65535.0
    else:  # 32-bit files state no range, so take the smallest customary one that holds the values.
        peak = float(values.max())
        white = next((top for top in (1.0, 255.0, 65535.0) if peak <= top), peak)
    if isinstance(clear := image.info.get("transparency"), int):
        values[values == clear] = white
    values *= 255 / white
    return Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))
