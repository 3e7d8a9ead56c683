"""Which column holds the image and which the caption: one rule for tables, JSON and Parquet."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ..images import image_suffixes
from ..vocabulary import lacks_spaces
from .cells import as_name, as_texts, plain
from .records import Refusal, Row, quoted

SAMPLE = 200


def is_image_name(value: object) -> bool:
    stem, _, suffix = as_name(value).rpartition(".")
    return bool(stem) and f".{suffix.lower()}" in image_suffixes()


def is_phrase(value: object) -> bool:
    text = str(next(iter(as_texts(value)), "")) if not is_image_name(value) else ""
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    return not text.startswith(("{", "[{")) and (len(words) > 1 or (len(text) > 3 and lacks_spaces([text])))


class Role(NamedTuple):
    noun: str
    fits: Callable[[Any], bool]
    names: tuple[str, ...]  # Patterns over plain names, surest first.
    sure: int  # So many of them say what a column is for, whatever it holds.


IMAGE = Role(
    "image",
    is_image_name,
    (
        r"(image|img|photo|picture|pic|frame)s?(file)?(name|path)|(image|img|photo|picture)(s|file)?|file(name)?",
        r"(file)?path|frame|pic|(image|img|photo)?url",
        r"(image|img|photo|picture|coco)id",
        r"name|id",
    ),
    sure=1,
)
CAPTION = Role(
    "caption",
    is_phrase,
    (
        r"(image|img|photo)?caption(s|text)?\d*",
        r"(predicted|generated)(caption|text)|prediction|(reference|sentence)s?\d*|raw",
        r"(image|img|photo)?(text|description|desc)s?\d*|alt(text)?|.*caption.*(?<!id)",
        r"(comment|annotation)s?\d*|prompt",
    ),
    sure=3,
)


@lru_cache(maxsize=1024)
def rank(role: Role, name: str) -> int:
    """0 for the surest names, and the number of patterns for an unknown one."""
    matches = (i for i, pattern in enumerate(role.names) if re.fullmatch(pattern, plain(name[:100])))
    return next(matches, len(role.names))


def knows(role: Role, name: str) -> bool:
    return rank(role, name) < len(role.names)


def is_header(names: Collection[str]) -> bool:
    return all(any(knows(role, name) for name in names) for role in (IMAGE, CAPTION))


def matching(stated: str | None, names: Iterable[str]) -> list[str]:
    """The column that a user means, spelt exactly or else in any letter case and punctuation."""
    found = [name for name in names if stated and plain(name) == plain(stated)]
    return [name for name in found if name == stated] or found


def choose(role: Role, rows: Sequence[Row], stated: str | None, taken: Collection[str] = ()) -> list[str]:
    """Of the columns whose values fit the role, the one with the surest name. Any doubt is refused.

    Several are chosen only if they are numbered like `caption_1` and `caption_2`, or never share a row.
    """
    shapes = dict.fromkeys(tuple(row) for row in rows)
    names = list(dict.fromkeys(name for shape in shapes for name in shape))
    if found := matching(stated, names):
        return found
    values = {name: list(islice(filter(None, (row.get(name) for row in rows)), SAMPLE)) for name in names}
    candidates = _candidates(role, {name: values[name] for name in names if name not in taken})
    if not candidates:
        way_on = f"Name one with --{role.noun}-column"
        raise Refusal(f"found no column of {role.noun}s among {quoted(names)}. {way_on}")
    chosen = candidates[:1]
    for name in candidates[1:]:
        rival = next((c for c in chosen if any(c in shape and name in shape for shape in shapes)), None)
        joins = (role is CAPTION and _are_numbered(rival, name)) if rival else knows(role, name)
        rival = rival or chosen[0]
        if joins:
            chosen.append(name)
        elif rank(role, name) <= rank(role, rival) and values[name] != values[rival]:
            way_on = f"Choose one with --{role.noun}-column"
            raise Refusal(f"{quoted(rival)} and {quoted(name)} could each hold the {role.noun}. {way_on}")
    return chosen


def _candidates(role: Role, values: dict[str, list[Any]]) -> list[str]:
    names = sorted(values, key=lambda name: rank(role, name))
    fitting = [name for name in names if values[name] and sum(map(role.fits, values[name])) >= len(values[name]) / 2]
    named = [name for name in names if knows(role, name)]
    if role is IMAGE and named:  # An address says where an image came from, and no file has it for a name.
        fitting = [name for name in fitting if "://" not in str(values[name][0])]
    if role is CAPTION:  # Captions may be single words, but then only their name or a lack of names shows it.
        worded = [name for name in names if any(re.search(r"[^\W\d_]", str(value)) for value in values[name])]
        blank = [name for name in named if not values[name]]
        named = [name for name in worded if name in named or name.isdecimal()] or blank[:1]
        siblings = [name for name in worded if any(_are_numbered(name, other) for other in fitting)]
        fitting = [name for name in names if rank(role, name) == 0 or name in fitting or name in siblings]
    if fitting and not knows(role, fitting[0]):  # Name and content disagree, which `choose` will refuse.
        return fitting + [name for name in named if rank(role, name) < role.sure and values[name]]
    return fitting or named


def _are_numbered(first: str, second: str) -> bool:
    stems = {plain(name).rstrip("0123456789") for name in (first, second)}
    return plain(first) != plain(second) and len(stems) == 1 and knows(CAPTION, first)
