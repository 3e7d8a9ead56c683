"""COCO annotations, COCO results, Karpathy splits and JSON Lines."""

import re
from collections.abc import Iterator
from typing import Any

from .columns import caption_columns, image_column, is_header
from .json_values import InvalidJson, JsonObject, parse_values
from .records import Caption, Fault, Problem, Refusal, quoted

Entries = Iterator[Caption | Problem]

_COMMENTS = re.compile(r"\s*(?:(?:#|//)[^\n]*\n\s*){0,100}")
# More than a bracket is needed, since a table may open with `[draft]` or `{3f2a}.png`.
_OPENING = re.compile(r"""\{\s*(["'}]|\w+\s*:|$)|\[\s*([][{"]|$)""")


def is_json(text: str) -> bool:
    return bool(_OPENING.match(text, _body_start(text)))


def _body_start(text: str) -> int:
    comments = _COMMENTS.match(text)
    assert comments
    return comments.end()


def parse_json(text: str) -> tuple[str, list[Caption | Problem]]:
    """Returns the format's name and the entries."""
    if start := _body_start(text):
        text = "\n" * text.count("\n", 0, start) + text[start:]
    if _opens_with_two_rows(text):
        return "JSON Lines", list(_json_lines(text))
    values = parse_values(text)
    top = values[0]
    if len(values) > 1 or (isinstance(top, JsonObject) and _is_row(top)):
        return "JSON Lines", list(_rows(values, 1))
    if isinstance(top, list):
        return "COCO results", list(_rows(top, 1))
    images, annotations = top.get("images"), top.get("annotations")
    if isinstance(annotations, list) and isinstance(images, list) and images:
        return "COCO", list(_coco(images, annotations, top.line))
    if isinstance(images, list) and any(isinstance(i, JsonObject) and i.get("sentences") for i in images):
        return "Karpathy", list(_karpathy(images, top.line))
    tables = [v for v in top.values if isinstance(v, list) and v and _is_row(v[0])]
    if len(tables) == 1:
        return "JSON", list(_rows(tables[0], top.line))
    raise Refusal(
        f"cannot tell where the captions are among the keys {quoted(list(top.keys))}. Expected COCO's "
        "'images' and 'annotations', Karpathy's 'images' with 'sentences', or rows of 'image' and 'caption'",
        top.line,
    )


def _opens_with_two_rows(text: str) -> bool:
    """Whether the first two lines each open an object, and the second is not a part of the first."""
    match = re.match(r"\s*(\{[^\n]*)\n\s*\{", text)
    first = match[1].rstrip() if match else ""
    return bool(first) and first.count("[") <= first.count("]") and not first.endswith(":")


def _is_row(value: Any) -> bool:
    return isinstance(value, JsonObject) and is_header(value.keys) and not isinstance(value.get("images"), list)


def _json_lines(text: str) -> Entries:
    """Line by line, so that one torn row does not cost the rest."""
    for line, row in enumerate(text.split("\n"), 1):
        try:
            values = parse_values(row.rstrip().removesuffix(","), line)
        except InvalidJson as error:
            yield Problem(Fault.UNREADABLE_ROW, line, str(error))
        else:
            yield from _rows(values, line)


def _objects(values: list[Any], line: int) -> Iterator[JsonObject | Problem]:
    for value in values:
        if isinstance(value, JsonObject):
            line = value.line
            yield value
        else:
            yield Problem(Fault.UNREADABLE_ROW, line, f"expected an object, found {quoted(value)}")


def _rows(values: list[Any], line: int) -> Entries:
    for row in _objects(values, line):
        if isinstance(row, Problem):
            yield row
        else:
            yield from _captions(row, _name(row), _identifier(row.get("imageid")))


def _coco(images: list[Any], annotations: list[Any], line: int) -> Entries:
    known: dict[str, tuple[str, int | str, int]] = {}
    for image in _objects(images, line):
        if isinstance(image, Problem):
            yield image
        elif (image_id := _identifier(image.get("id"))) is None:
            yield Problem(Fault.UNREADABLE_ROW, image.line, "the image has no 'id'")
        elif known.setdefault(str(image_id), (name := _name(image), image_id, image.line))[0] != name:
            raise Refusal(f"two images have the id {quoted(image_id)}", image.line)
    uncaptioned = dict(known)
    for annotation in _objects(annotations, line):
        if isinstance(annotation, Problem):
            yield annotation
        elif (key := str(wanted := _identifier(annotation.get("imageid")))) not in known:
            message = f"no entry of 'images' has the id {quoted(wanted)}"
            yield Problem(Fault.MISSING_IMAGE, annotation.line, message, key)
        else:
            uncaptioned.pop(key, None)
            yield from _captions(annotation, *known[key][:2])
    if annotations:
        for name, _, image_line in uncaptioned.values():
            yield _uncaptioned(name, image_line)


def _karpathy(images: list[Any], line: int) -> Entries:
    for image in _objects(images, line):
        if isinstance(image, Problem):
            yield image
            continue
        name, folder, split = _name(image), image.get("filepath"), image.get("split")
        if name and isinstance(folder, str) and folder and not folder.endswith(name):
            name = f"{folder}/{name}"
        split = split.strip().lower() if isinstance(split, str) else None
        yield from _captions(image, name, _identifier(image.get("cocoid")), split)


def _captions(row: JsonObject, name: str, image_id: int | str | None, split: str | None = None) -> Entries:
    columns = caption_columns(row.keys, row.line)
    if not columns:
        message = f"no caption among the keys {quoted(list(row.keys))}"
        yield Problem(Fault.UNREADABLE_ROW, row.line, message, name)
    for value in (row.values[column] for column in columns):
        if value == []:
            yield _uncaptioned(name, row.line)
        for item in value if isinstance(value, list) else [value]:
            text, line = (_sentence(item), item.line) if isinstance(item, JsonObject) else (item, row.line)
            if text is None or isinstance(text, str):
                yield Caption(name, text or "", line, image_id, split)
            else:
                yield Problem(Fault.UNREADABLE_ROW, line, f"the caption {quoted(text)} is not text", name)


def _sentence(sentence: JsonObject) -> Any:
    if columns := caption_columns(sentence.keys, sentence.line):
        return sentence.values[columns[0]]
    tokens = sentence.get("tokens")
    return " ".join(map(str, tokens)) if isinstance(tokens, list) else sentence


def _name(row: JsonObject) -> str:
    column = image_column(row.keys, [row.values], row.line)
    name = None if column is None else _identifier(row.values[column])
    return "" if name is None else str(name)


def _identifier(value: Any) -> int | str | None:
    if isinstance(value, float) and value.is_integer():  # pandas writes 12.0 once a column has a gap.
        return int(value)
    return value if type(value) in (int, str) else None


def _uncaptioned(name: str, line: int) -> Problem:
    return Problem(Fault.UNCAPTIONED_IMAGE, line, f"{quoted(name)} has no caption", name)
