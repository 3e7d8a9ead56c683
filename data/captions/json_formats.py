"""JSON Lines, lists of objects, COCO annotations, Karpathy splits and `{name: caption}`, all as rows."""

import json
import json.scanner
import re
from bisect import bisect
from collections.abc import Iterator
from typing import Any

from .cells import as_id, as_name, field
from .columns import IMAGE, is_header, is_image_name, knows
from .records import Fault, Problem, Refusal, Row, quoted

_COMMENTS = re.compile(r"\A(?:\s*(?:#|//)[^\n]*\n){1,100}")
# More than a bracket is needed, since a table may open with `[draft]` or `{3f2a}.png`.
_OPENING = re.compile(r"""\s*(\{\s*(["'}]|\w+\s*:|$)|\[\s*([][{"]|$))""")
_TWO_ROWS = re.compile(r"\s*(\{[^\n]*[^:\s])\s*\n\s*\{")
_BETWEEN_VALUES = re.compile(r"[^\s,]")


def json_values(text: str) -> list[Any] | None:
    """The top-level values, with a problem for each torn line of JSON Lines. None if the text is not JSON."""
    text = _COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text)
    if not _OPENING.match(text):
        return None
    first = _TWO_ROWS.match(text)
    if not first or first[1].count("[") > first[1].count("]"):
        return _parse(text, 1)
    values = []
    for line, row in enumerate(text.split("\n"), 1):
        try:
            values += _parse(row, line)
        except Refusal as refusal:
            values.append(Problem(Fault.UNREADABLE_ROW, line, str(refusal)))
    return values


def _parse(text: str, first_line: int) -> list[Any]:
    line_ends = [match.start() for match in re.finditer("\n", text)]
    decoder: Any = json.JSONDecoder(object_pairs_hook=lambda pairs: Row(pairs, first_line))
    parse_object = decoder.parse_object

    def parse_located(start: tuple[str, int], *arguments: Any) -> tuple[Row, int]:
        row, end = parse_object(start, *arguments)
        row.line += bisect(line_ends, start[1] - 1)
        return row, end

    if "\n" in text.rstrip():  # Only `json`'s slower scanner says where an object starts.
        decoder.parse_object = parse_located
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    values, end = [], 0
    try:
        while start := _BETWEEN_VALUES.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        cause = "the text ends too soon" if error.pos >= len(text.rstrip()) else error.msg.removesuffix(" at")
        raise Refusal(f"invalid JSON at column {error.colno}: {cause}", first_line + error.lineno - 1) from None
    except (ValueError, RecursionError):
        raise Refusal("invalid JSON: it is nested too deeply, or a number is too long", first_line) from None
    return [value if isinstance(value, Row | list) else _entry(value, first_line) for value in values]


def as_entries(values: list[Any], line: int = 1) -> list[Row | Problem]:
    entries = []
    for value in values:
        entries.append(_entry(value, line))
        line = entries[-1].line
    return entries


def _entry(value: Any, line: int) -> Row | Problem:
    found = isinstance(value, Row | Problem)
    return value if found else Problem(Fault.UNREADABLE_ROW, line, f"expected an object, found {quoted(value)}")


def json_entries(values: list[Any]) -> tuple[str, list[Row | Problem]]:
    """The format's name, and a row for each caption or list of captions."""
    top = values[0]
    if len(values) == 1 and isinstance(top, list):
        return "COCO results", as_entries(top)
    if len(values) > 1 or not isinstance(top, Row):
        return "JSON Lines", as_entries(values)
    images, annotations = field(top, "images"), field(top, "annotations")
    if isinstance(images, list) and isinstance(annotations, list) and images:
        return "COCO", list(_coco(as_entries(images), as_entries(annotations)))
    if isinstance(images, list) and any(isinstance(image, Row) and field(image, "sentences") for image in images):
        return "Karpathy", [_in_folder(image) if isinstance(image, Row) else image for image in as_entries(images)]
    lists = [value for value in top.values() if isinstance(value, list) and value and isinstance(value[0], Row | list)]
    tables = [rows for rows in lists if isinstance(rows[0], Row) and is_header(rows[0])] or lists
    if not any(map(is_image_name, top)):
        if any(map(is_image_name, top.values())) or (is_header(top) and not tables):
            return "JSON Lines", [top]
        if len(tables) == 1:
            return "JSON", as_entries(tables[0], top.line)
        if tables or not any(isinstance(value, str | list | Row) for value in top.values()):
            expected = "COCO's or Karpathy's 'images', one list of rows, or a caption under each image's name"
            raise Refusal(f"cannot tell where the captions are among the keys {quoted(list(top))}. Expected {expected}")
    rows: list[Row | Problem] = []
    for position, (name, value) in enumerate(top.items(), 1):
        details = value if isinstance(value, Row) else Row([("caption", value)], top.line)
        rows.append(Row([("image", name.removesuffix(f" ({position})")), *details.items()], details.line))
    return "JSON map", rows


def _coco(images: list[Row | Problem], annotations: list[Row | Problem]) -> Iterator[Row | Problem]:
    yield from (entry for entry in (*images, *annotations) if isinstance(entry, Problem))
    known: dict[str, Row] = {}
    for image in (entry for entry in images if isinstance(entry, Row)):
        image["image_id"] = image_id = as_id(field(image, "id"))
        if image_id is None:
            yield Problem(Fault.UNREADABLE_ROW, image.line, "the image has no 'id'")
        elif _names(known.setdefault(str(image_id), image)) != _names(image):
            raise Refusal(f"two images have the id {quoted(image_id)}", image.line)
    uncaptioned, rows = dict(known), [entry for entry in annotations if isinstance(entry, Row)]
    for row in rows:
        if (key := str(as_id(field(row, "imageid")))) in known:
            uncaptioned.pop(key, None)
            yield Row({**known[key], **row, "image_id": known[key]["image_id"]}.items(), row.line)
        else:
            yield Problem(Fault.MISSING_IMAGE, row.line, f"no entry of 'images' has the id {quoted(key)}", key)
    for image in uncaptioned.values() if rows else ():
        yield Row(({name: [] for name in rows[0]} | image).items(), image.line)


def _names(image: Row) -> list[Any]:
    return [value for key, value in image.items() if knows(IMAGE, key)]


def _in_folder(image: Row) -> Row:
    folder, name = as_name(image.pop("filepath", None)), as_name(image.get("filename"))
    if folder:
        image["filename"] = folder if folder.endswith(name) else f"{folder}/{name}"
    return image
