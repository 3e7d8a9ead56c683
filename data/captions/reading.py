"""The one way in: any caption file to clean captions and a list of problems."""

import posixpath
import re
import unicodedata
from pathlib import Path

from ..errors import InputError
from ..vocabulary import split_words
from .decoding import decode
from .json_formats import is_json, parse_json
from .records import Caption, CaptionFile, Fault, Problem, Refusal, quoted
from .tables import parse_table

MAX_FILE_BYTES = 512 * 2**20
MAX_CAPTION_CHARACTERS = 5_000
MAX_NAME_CHARACTERS = 1_000

_CONTROL_CODES = re.compile(r"\x1b\[[0-9;]*m|\x00")  # Colours in captions copied from a log, and padding.


def read_captions(path: Path, keep_empty: bool = False) -> CaptionFile:
    """Reads a file of any supported format, told by its content. Raises if it holds no usable caption.

    `keep_empty` is for predictions, where a caption without words is an answer that scores 0.
    """
    try:
        text = decode(_read_bytes(path))
        if not text.strip():
            raise Refusal("the file is empty")
        format_name, entries = parse_json(text) if is_json(text) else parse_table(text)
    except Refusal as refusal:
        raise InputError(f"{path}{f':{refusal.line}' if refusal.line else ''}: {refusal}.") from None
    entries = [_clean(entry, keep_empty) if isinstance(entry, Caption) else entry for entry in entries]
    entries.sort(key=lambda entry: entry.line)
    captions = tuple(entry for entry in entries if isinstance(entry, Caption))
    problems = tuple(entry for entry in entries if isinstance(entry, Problem))
    if not entries:
        raise InputError(f"{path}: the file holds no captions.")
    if not captions:
        first = min(problems, key=lambda problem: problem.fault is Fault.UNCAPTIONED_IMAGE)
        raise InputError(f"{first.describe(path)}, and the file holds no usable caption.")
    return CaptionFile(path, format_name, captions, problems)


def _read_bytes(path: Path) -> bytes:
    too_large = Refusal(f"the file is beyond the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        data = bytearray()
        with path.open("rb") as file:  # In pieces, since a pipe states no size.
            while piece := file.read(2**20):
                data += piece
                if len(data) > MAX_FILE_BYTES:
                    raise too_large
        return bytes(data)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder, not a caption file.") from None


def _clean(caption: Caption, keep_empty: bool) -> Caption | Problem:
    name, line = caption.image.strip(), caption.line
    if not name:
        return Problem(Fault.UNREADABLE_ROW, line, f"the caption {quoted(caption.text)} names no image")
    if len(name) > MAX_NAME_CHARACTERS or "\0" in name:
        return Problem(Fault.UNREADABLE_ROW, line, f"{quoted(name)} cannot be a file name")
    name = posixpath.normpath(_tidy(name).replace("\\", "/"))
    if len(caption.text) > MAX_CAPTION_CHARACTERS:
        message = f"the caption of {quoted(name)} is beyond the limit of {MAX_CAPTION_CHARACTERS:,} characters"
        return Problem(Fault.LONG_CAPTION, line, message, name)
    text = " ".join(_CONTROL_CODES.sub("", _tidy(caption.text)).split())
    # The opening nearly always holds a word, and tokenising is the slow part of reading.
    if not (keep_empty or split_words(text[:4]) or split_words(text)):
        return Problem(Fault.EMPTY_CAPTION, line, f"the caption of {quoted(name)} holds no word", name)
    return Caption(name, text, line, caption.image_id, caption.split)


def _tidy(text: str) -> str:
    """One spelling for each accent, and no lone surrogates, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.encode(errors="replace").decode())
