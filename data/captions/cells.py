"""One cell or JSON value, as an image's name or as captions."""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
# What is left of a list without its strings, as Python, JSON, NumPy or R prints it.
_EMPTIED_LIST = re.compile(
    r"(?:\[|array\(\[|c\(|\((?=,))(?:[\s,]|np\.str_\(\)|None|nan|null)*[])](?:,\s*dtype=\w*)?\)?"
)


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`File name (JPEG)` and `file_name` both give `filename`."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name.lower())


def field(row: dict[str, Any], *names: str) -> Any:
    """The value of the first key whose plain form is among `names`, or None."""
    return next((value for key, value in row.items() if plain(key) in names), None)


def as_id(value: Any) -> int | str | None:
    if isinstance(value, float) and value.is_integer():  # pandas writes 12.0 once a column has a gap.
        return int(value)
    return value if type(value) in (int, str) else None


def as_name(value: Any) -> str:
    """Hugging Face's `{"path": "dog.jpg"}` and Flickr's `dog.jpg#3` both give `dog.jpg`."""
    name = as_id(value.get("path") if isinstance(value, dict) else value)
    return "" if name is None else re.sub(r"(\.\w{1,9})#\d+$", r"\1", str(name).strip())


def as_texts(value: Any) -> list[Any]:
    """The captions in a value. An item that is not a string is for the caller to report."""
    if isinstance(value, list):
        return [text for item in value for text in as_texts(item)]
    if isinstance(value, dict):  # One of Karpathy's sentences, or the like.
        text = field(value, "raw", "caption") or field(value, "sentence", "text", "description", "captiontext")
        tokens = value.get("tokens")
        return as_texts(text or (" ".join(map(str, tokens)) if isinstance(tokens, list) else text))
    if isinstance(value, str) and value.rstrip().endswith(("]", ")")):
        with suppress(SyntaxError, ValueError):
            if _EMPTIED_LIST.fullmatch(_STRING.sub("", value.strip())):
                return [ast.literal_eval(literal) for literal in _STRING.findall(value)]
    return ["" if value is None else value]
