"""What a caption file holds, whatever its format, and what can be wrong with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from ..errors import InputError


@dataclass(frozen=True, slots=True)
class Caption:
    """`image` is a file name, or an id as text where the file has no names. `line` counts from 1."""

    image: str
    text: str
    line: int = 0
    image_id: int | str | None = None  # As a COCO file, or a Karpathy file of COCO, gives it.
    split: str | None = None
    digest: str | None = None  # Of the image's file, where `innerspeech label` wrote the caption.


class Fault(StrEnum):
    UNREADABLE_ROW = "unreadable_row"
    EMPTY_CAPTION = "empty_caption"
    LONG_CAPTION = "long_caption"
    REJECTED_CAPTION = "rejected_caption"
    UNCAPTIONED_IMAGE = "uncaptioned_image"
    MISSING_IMAGE = "missing_image"
    CORRUPT_IMAGE = "corrupt_image"
    OVERSIZED_IMAGE = "oversized_image"
    OUTSIDE_FOLDER = "outside_folder"
    NO_REFERENCE = "no_reference"
    NO_PREDICTION = "no_prediction"


@dataclass(frozen=True, slots=True)
class Problem:
    """Why an entry of a caption file cannot be used."""

    fault: Fault
    line: int
    message: str
    image: str = ""

    def describe(self, path: Path) -> str:
        return f"{path}:{self.line}: {self.message}"


@dataclass(frozen=True)
class CaptionFile:
    """Every entry of the file is among either `captions` or `problems`, each in order of line."""

    path: Path
    format: str
    captions: tuple[Caption, ...]
    problems: tuple[Problem, ...]
    encoding: str | None = None
    image_column: str = ""
    caption_columns: tuple[str, ...] = ()

    @property
    def images(self) -> list[str]:
        return sorted({caption.image for caption in self.captions})


class Row(dict[str, Any]):
    """A table's row or a JSON object. A repeated name gets its position added, so that no value is lost."""

    __slots__ = ("line",)

    def __init__(self, pairs: Iterable[tuple[str, Any]], line: int = 0) -> None:
        self.line = line
        for position, (name, value) in enumerate(pairs, 1):
            self[f"{name} ({position})" if name in self else name] = value


class Refusal(InputError):
    """A fault of the whole file, raised by parsers, which see only text. `describe` adds the path."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def describe(self, path: Path) -> str:
        return f"{path}:{self.line}: {self}." if self.line else f"{path}: {self}."


def texts_by_image(captions: Iterable[Caption]) -> dict[str, list[str]]:
    """Each image's captions, the images in order of first mention."""
    texts: dict[str, list[str]] = {}
    for caption in captions:
        texts.setdefault(caption.image, []).append(caption.text)
    return texts


def quoted(value: object) -> str:
    """A value from a user's file, made short and printable for a message."""
    text = repr(value)
    return text if len(text) <= 100 else f"{text[:60]}…{text[-30:]}"
