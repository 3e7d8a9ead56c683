"""Which column of a table, or key of a JSON object, holds the image and which the caption."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ..images import image_suffixes
from .records import Refusal, quoted

# Patterns over plain names, surest first. A later one counts only where no earlier one matches.
_IMAGE_NAMES = (
    r"(image|img|photo|picture|pic|frame)s?(file)?(name|path)|(image|img|photo|picture)(s|file)?|file(name)?",
    r"(file)?path|frame|pic|(image|img|photo)?url",
    r"(image|img|photo|picture|coco)id",
    r"name|id",
)
_CAPTION_NAMES = (
    r"(image|img|photo)?caption(s|text)?\d*",
    r"(predicted|generated)(caption|text)|prediction|(reference|sentence)s?\d*|raw",
    r"(image|img|photo)?(text|description|desc)s?\d*|alt(text)?",
    r"(comment|annotation)s?\d*",
    r"label|title",
)
_FLICKR_NUMBER = re.compile(r"(\.\w+)#\d+$")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`File name (JPEG)` and `file_name` both give `filename`."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name.lower())


def without_flickr_number(cell: str) -> str:
    """`dog.jpg#3` gives `dog.jpg`."""
    return _FLICKR_NUMBER.sub(r"\1", cell.strip()[-4096:])


def is_image_name(cell: object) -> bool:
    if not isinstance(cell, str):
        return False
    stem, _, suffix = without_flickr_number(cell).rpartition(".")
    return bool(stem) and f".{suffix.lower()}" in image_suffixes()


def image_columns(names: tuple[str, ...]) -> tuple[int, ...]:
    return _best_matches(names, _IMAGE_NAMES)


def is_header(names: tuple[str, ...]) -> bool:
    return bool(image_columns(names) and _best_matches(names, _CAPTION_NAMES))


def image_column(names: tuple[str, ...], rows: Sequence[Sequence[object]], line: int) -> int | None:
    """The column named like an image. Where several are, the values in `rows` decide."""
    columns = image_columns(names)
    if len(columns) > 1:
        values = {column: [row[column] for row in rows if column < len(row)] for column in columns}
        columns = tuple(c for c in columns if any(map(is_image_name, values[c]))) or columns
        if any(values[column] != values[columns[0]] for column in columns):
            raise _ambiguous(names, columns, "image", line)
    return columns[0] if columns else None


def caption_columns(names: tuple[str, ...], line: int) -> tuple[int, ...]:
    """One column, or several that are numbered like `caption_1` and `caption_2`."""
    columns = _best_matches(names, _CAPTION_NAMES)
    if len(columns) > 1:
        found = {plain(names[column]) for column in columns}
        if len(found) < len(columns) or len({name.rstrip("0123456789") for name in found}) > 1:
            raise _ambiguous(names, columns, "caption", line)
    return columns


@lru_cache(maxsize=256)
def _best_matches(names: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[int, ...]:
    for pattern in patterns:
        if found := [i for i, name in enumerate(names) if name and re.fullmatch(pattern, plain(name[:100]))]:
            return tuple(found)
    return ()


def _ambiguous(names: Sequence[str], columns: Sequence[int], role: str, line: int) -> Refusal:
    listed = " and ".join(quoted(names[column].strip()) for column in columns[:4])
    return Refusal(f"{listed} could each hold the {role}. Name one '{role}' and rename the rest", line)
