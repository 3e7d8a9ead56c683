"""Writes that either happen whole or not at all, versioned JSON documents, and text that people saved."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from .errors import InputError

FORMAT = 1
SETTINGS_FORMAT = 4  # of a document that holds settings: a model's card, a stage's record, a config or results
MAX_TEXT_BYTES = 1_000_000
WRITE_WATCHERS: list[Callable[[Path], object]] = []
"""Each is told of every file that is written."""

# What editors and spreadsheets save. Given all that it knows, chardet takes `piñata` for a Baltic ISO code page.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("mac-roman", "koi8-r", "gb18030", "big5hkscs", "euc-jis-2004"),
)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that replaces `path` only once all of it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        for watcher in WRITE_WATCHERS:
            watcher(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_document(path: Path, content: Mapping[str, Any]) -> None:
    """Stores a JSON object, under format 1 unless it states another."""
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=1, ensure_ascii=False) + "\n")


def check_format(version: object, path: Path, newest: int = FORMAT) -> None:
    if version not in range(FORMAT, newest + 1):
        known = f"format {FORMAT}" if newest == FORMAT else f"formats {FORMAT} to {newest}"
        raise InputError(f"{path} has format {version!r}, and this release reads {known}.")


def read_versioned(path: Path, newest: int) -> tuple[int, dict[str, Any]]:
    """Reads what `write_document` stored, with its version."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it should hold a JSON object.")
    check_format(version := content.pop("format", None), path, newest)
    return version, content


def with_keys(content: dict[str, Any], required: Sequence[str], path: Path) -> dict[str, Any]:
    if missing := [key for key in required if key not in content]:
        raise InputError(f"{path} is damaged: it lacks {', '.join(missing)}.")
    return content


def read_document(path: Path, *required: str, newest: int = FORMAT) -> dict[str, Any]:
    return with_keys(read_versioned(path, newest)[1], required, path)


@contextmanager
def well_formed(path: Path) -> Iterator[None]:
    """Around code that takes a stored document apart: a missing or mistyped field is the document's fault."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, InputError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__} {str(error).rstrip('.')}.") from None


def _check_unmixed(data: bytes, path: Path) -> None:
    """No one encoding reads a file right if some lines are UTF-8 and others are not."""
    lines = {number: line for number, line in enumerate(data.splitlines(), 1) if not line.isascii()}
    others = [number for number, line in lines.items() if line.decode(errors="ignore").encode() != line]
    # In a two-byte encoding, a few short lines are UTF-8 by chance, though hardly ever those of a Latin alphabet.
    valid = [lines[number].decode() for number in lines.keys() - others]
    is_latin = any(re.search("[a-z][\u00c0-\u017f\u2019]|[\u00c0-\u017f][a-z]|\ufeff", line) for line in valid)
    if others and b"\0" not in data and (is_latin or len(valid) > len(others) / 4):
        raise InputError(
            f"{path}:{others[0]}: this line is not UTF-8, and line {min(lines.keys() - others)} is. "
            "Open the file as UTF-8, and type the damaged letters again."
        )


def decode(data: bytes, path: Path, encoding: str | None = None, way_on: str = "Save it as UTF-8") -> tuple[str, str]:
    """The text of a file and its encoding, which is detected unless stated. A code page is a guess, so it is logged."""
    stated = encoding is not None
    if encoding is None:
        _check_unmixed(data, path)
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False)
        if found["encoding"] is None:
            raise InputError(f"{path} holds binary data ({found['mime_type']}), not text. {way_on}.")
        encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Use a name such as utf-8, cp1250 or mac-roman.") from None
    except UnicodeError as error:
        raise InputError(f"{path} is damaged, or is not {encoding} text: {error}. {way_on}.") from None
    if not (stated or encoding.startswith("utf")):
        logging.getLogger(__name__).warning(f"{path} is not UTF-8, and is read as {encoding}, a guess. {way_on}.")
    return text, encoding


def read_text(path: Path) -> str:
    """A small file that a person wrote, in whichever common encoding their editor chose."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES:,} bytes.")
    text, _ = decode(path.read_bytes(), path)
    return text
