"""JSON text to values whose objects know the line that they start on."""

import json
import re
from dataclasses import dataclass
from typing import Any

from .columns import plain
from .records import Refusal

MAX_NESTING = 32

_STRING_OR_BRACKET = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[][{}]')
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True, slots=True)
class JsonObject:
    """Keys and values side by side, as a table's header and row are, so that repeated keys stay visible."""

    keys: tuple[str, ...]
    values: tuple[Any, ...]
    line: int

    def __repr__(self) -> str:
        return repr(dict(zip(self.keys, self.values, strict=True)))

    def get(self, name: str) -> Any:
        """The value of the key whose plain form is `name`, or None."""
        found = [value for key, value in zip(self.keys, self.values, strict=True) if plain(key) == name]
        if len(found) > 1:
            raise Refusal(f"the object has the key '{name}' more than once", self.line)
        return found[0] if found else None


class InvalidJson(Refusal):
    pass


def parse_values(text: str, first_line: int = 1) -> list[Any]:
    """Parses one JSON value, or several that follow one another."""
    lines = iter(_object_lines(text, first_line))
    shared_keys: dict[tuple[str, ...], tuple[str, ...]] = {}

    def build(pairs: list[tuple[str, Any]]) -> JsonObject:
        if any(key == "raw" for key, _ in pairs):  # Karpathy's word lists would take most of the memory.
            pairs = [pair for pair in pairs if pair[0] != "tokens"]
        keys = tuple(key for key, _ in pairs)
        return JsonObject(shared_keys.setdefault(keys, keys), tuple(value for _, value in pairs), next(lines))

    decoder = json.JSONDecoder(object_pairs_hook=build)
    values, position = [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            cause = "the text ends too soon" if error.pos >= len(text.rstrip()) else error.msg
            message = f"invalid JSON at column {error.colno}: {cause.removesuffix(' at')}"
            raise InvalidJson(message, first_line + error.lineno - 1) from None
        except ValueError:
            raise InvalidJson("invalid JSON: a number has too many digits", first_line) from None
        values.append(value)
    return values


def _object_lines(text: str, line: int) -> list[int]:
    """Each object's first line, in the order that objects close, which is when the decoder builds them."""
    opened: list[int] = []
    closed = []
    counted = 0
    for match in _STRING_OR_BRACKET.finditer(text):
        start = match.start()
        if (token := text[start]) in "{[":
            line += text.count("\n", counted, start)
            counted = start
            opened.append(line)
            if len(opened) > MAX_NESTING:
                raise Refusal(f"the JSON is nested beyond the limit of {MAX_NESTING} levels", line)
        elif token != '"' and opened:
            first = opened.pop()
            if token == "}":
                closed.append(first)
    return closed
