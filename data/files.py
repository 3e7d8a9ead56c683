"""Writes that either happen whole or not at all, and versioned JSON documents."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from .errors import InputError

FORMAT = 1
MAX_TEXT_BYTES = 1_000_000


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
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_document(path: Path, content: Mapping[str, Any]) -> None:
    """Stores a JSON object under the current format version."""
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=1, ensure_ascii=False) + "\n")


def check_format(version: object, path: Path) -> None:
    if version != FORMAT:
        raise InputError(f"{path} has format {version!r}, and this release reads format {FORMAT}.")


def read_document(path: Path, *required: str) -> dict[str, Any]:
    """Reads what `write_document` stored, checking its version and its `required` keys."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it should hold a JSON object.")
    check_format(content.pop("format", None), path)
    if missing := [key for key in required if key not in content]:
        raise InputError(f"{path} is damaged: it lacks {', '.join(missing)}.")
    return content


@contextmanager
def well_formed(path: Path) -> Iterator[None]:
    """Around code that takes a stored document apart: a missing or mistyped field is the document's fault."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, InputError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__} {str(error).rstrip('.')}.") from None


def read_text(path: Path) -> str:
    """A small file that a person wrote, in whichever common encoding their editor chose."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES:,} bytes.")
    content = path.read_bytes()
    for encoding in (json.detect_encoding(content), "cp1252"):
        with suppress(UnicodeDecodeError):
            return content.decode(encoding)
    raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
