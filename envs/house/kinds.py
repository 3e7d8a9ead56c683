"""Kinds of object as data: a name and a list of primitives, read from JSON. Lengths are metres."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.vocabulary import split_words

Rgb = tuple[int, int, int]

COLORS: dict[str, Rgb] = {
    "red": (222, 32, 32),
    "yellow": (250, 226, 30),
    "blue": (36, 76, 232),
    "white": (255, 255, 255),
    "green": (32, 168, 48),
    "pink": (255, 158, 190),
    "purple": (122, 40, 176),
    "orange": (255, 134, 16),
    "aquamarine": (104, 250, 208),
    "magenta": (244, 24, 220),
}
# A part painted "main" takes the object's colour. The trims are neutral, so that an object has one colour.
MAIN = "main"
TRIMS: dict[str, Rgb] = {
    "dark": (38, 38, 42),
    "steel": (140, 146, 152),
    "paper": (218, 214, 196),
    "tan": (214, 184, 134),
    "wood": (132, 88, 50),
}
# The axes along which each shape is round.
SHAPES = {
    "box": (0, 0, 0),
    "ellipsoid": (1, 1, 1),
    "cylinder_x": (0, 1, 1),
    "cylinder_y": (1, 0, 1),
    "cylinder_z": (1, 1, 0),
}
MAX_PARTS = 12


@dataclass(frozen=True)
class Part:
    """A primitive centred `at` a point of the object's frame: x is forwards, y left, z up from its base."""

    shape: str
    at: tuple[float, ...]
    size: tuple[float, ...]
    paint: str = MAIN


@dataclass(frozen=True)
class Surface:
    """Where furniture carries things: at `height`, and up to `spread` from its centre along x and y."""

    height: float
    spread: tuple[float, ...]


@dataclass(frozen=True)
class Kind:
    name: str
    parts: tuple[Part, ...]
    synonyms: tuple[str, ...] = ()
    portable: bool = True
    surface: Surface | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.synonyms)

    @property
    def half_size(self) -> tuple[float, float]:
        x, y = (max(abs(part.at[axis]) + part.size[axis] / 2 for part in self.parts) for axis in (0, 1))
        return x, y

    @property
    def height(self) -> float:
        return max(part.at[2] + part.size[2] / 2 for part in self.parts)

    def is_named_in(self, text: str) -> bool:
        """Whether `text` holds one of this kind's names as whole words, singular or plural."""
        return any(is_named(name, text) for name in self.names)


def _check_keys(entry: Any, what: str, required: set[str], optional: set[str]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{what} must be a JSON object.")
    if missing := required - set(entry):
        raise InputError(f"{what} lacks {', '.join(sorted(missing))}.")
    if extra := set(entry) - required - optional:
        raise InputError(f"{what} has unknown fields: {', '.join(sorted(extra))}.")


def _numbers(value: Any, count: int, what: str) -> tuple[float, ...]:
    if not (
        isinstance(value, list)
        and len(value) == count
        and all(type(number) in (int, float) and abs(number) < math.inf for number in value)
    ):
        raise InputError(f"{what} must be a list of {count} numbers, not {value!r}.")
    return tuple(value)


def _parse_part(entry: Any, what: str) -> Part:
    _check_keys(entry, what, {"shape", "at", "size"}, {"paint"})
    shape, paint = entry["shape"], entry.get("paint", MAIN)
    for field, value, choices in (("shape", shape, [*SHAPES]), ("paint", paint, [MAIN, *TRIMS])):
        if value not in choices:
            raise InputError(f"{what} has {field} {value!r}: choose from {', '.join(choices)}.")
    size = _numbers(entry["size"], 3, f"The size of {what.lower()}")
    if min(size) <= 0:
        raise InputError(f"{what} needs a size above zero on every axis.")
    return Part(shape, _numbers(entry["at"], 3, f"The position of {what.lower()}"), size, paint)


def parse_kind(entry: Any) -> Kind:
    """Builds a kind from its JSON form, the form of each entry of `kinds.json`."""
    _check_keys(entry, "An object", {"name", "parts"}, {"synonyms", "portable", "surface"})
    name, synonyms, parts = entry["name"], entry.get("synonyms", []), entry["parts"]
    if not isinstance(synonyms, list) or not all(
        isinstance(text, str) and split_words(text) for text in (name, *synonyms)
    ):
        raise InputError("An object's name must be a word or words, and its synonyms a list of such.")
    if not isinstance(parts, list) or not 1 <= len(parts) <= MAX_PARTS:
        raise InputError(f"The {name} needs a list of 1 to {MAX_PARTS} parts.")
    surface = None
    if entry.get("surface") is not None:
        _check_keys(entry["surface"], f"The surface of the {name}", {"height", "spread"}, set())
        (height,) = _numbers([entry["surface"]["height"]], 1, "A surface's height")
        surface = Surface(height, _numbers(entry["surface"]["spread"], 2, "A spread"))
    kind = Kind(
        name,
        tuple(_parse_part(part, f"Part {i} of the {name}") for i, part in enumerate(parts, 1)),
        tuple(synonyms),
        entry.get("portable", True),
        surface,
    )
    if all(part.paint != MAIN for part in kind.parts):
        raise InputError(f"The {name} needs a part painted {MAIN!r}, or it has no colour to ask about.")
    if not kind.portable and any(part.shape != "box" for part in kind.parts):
        raise InputError(f"The {name} is furniture, whose parts must be boxes.")
    return kind


@cache
def built_in_kinds() -> tuple[Kind, ...]:
    return tuple(map(parse_kind, json.loads(Path(__file__).with_name("kinds.json").read_bytes())))
