"""The one way in: any caption file to clean captions and a list of problems."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from ..vocabulary import split_words
from .cells import as_id, as_name, as_texts, plain
from .columns import CAPTION, IMAGE, SAMPLE, choose, is_image_name, matching
from .json_formats import json_entries, json_values
from .records import Caption, CaptionFile, Fault, Problem, Refusal, Row, quoted
from .rows import is_parquet, parquet_rows, read_file, sidecar_rows
from .splitting import named_split
from .tables import parse_table

MAX_CAPTION_CHARACTERS = 5_000
MAX_NAME_CHARACTERS = 1_000

_CONTROL_CODES = re.compile(r"\x1b\[[0-9;]*m|\x00")  # Colours in captions copied from a log, and padding.
_SPLIT_COLUMNS = ("split", "splitname", "datasplit", "datasetsplit")
_SUBSET_COLUMNS = ("set", "subset", "partition")  # These may mean something else, so the value decides.
_TRUE = ("true", "1", "1.0", "yes")


def read_captions(
    path: Path,
    keep_empty: bool = False,
    *,
    encoding: str | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
) -> CaptionFile:
    """Reads a file of any supported format, told by its content, or a folder with a `.txt` beside each image.

    `keep_empty` is for predictions, where a caption without words is an answer that scores 0. The encoding and
    columns are worked out unless stated, and the result says which were used. Raises if no caption is usable.
    """
    file = read_preferring(path, keep_empty, encoding, image_column, caption_column)
    check_stated([file], image_column, caption_column)
    return file


def check_stated(files: Sequence[CaptionFile], *columns: str | None) -> None:
    used = [name for file in files for name in (file.image_column, *file.caption_columns)]
    for stated in columns:
        if stated and not matching(stated, used):
            paths = " or ".join(str(file.path) for file in files)
            raise InputError(f"There is no column {stated!r} in {paths}. Left out, {quoted(used)} would be used.")


def read_preferring(
    path: Path, keep_empty: bool, encoding: str | None, image_column: str | None, caption_column: str | None
) -> CaptionFile:
    """As `read_captions`, but a stated column counts only if the file has it, so that files can share options."""
    table = None
    try:
        if path.is_dir():
            format_name, (entries, encoding) = "text files", sidecar_rows(path, encoding)
        elif is_parquet(path):
            format_name, entries, encoding = "Parquet", parquet_rows(path), None
        else:
            text, encoding = read_file(path, encoding)
            if values := json_values(text):
                format_name, entries = json_entries(values)
            else:
                table = parse_table(text, [name for name in (image_column, caption_column) if name])
                format_name, entries = table.format, [table.row(r.line, r.cells) for r in table.body]
        images, texts = _columns([row for row in entries if isinstance(row, Row)], image_column, caption_column)
    except Refusal as refusal:
        raise InputError(refusal.describe(path)) from None
    if table and entries:
        entries = list(table.rows(texts, images))
    found: list[Caption | Problem] = []
    for entry in sorted(entries, key=lambda entry: entry.line):
        found += _captions(entry, images, texts, has_ids=not table) if isinstance(entry, Row) else [entry]
    found = [_clean(entry, keep_empty) if isinstance(entry, Caption) else entry for entry in found]
    captions = tuple(entry for entry in found if isinstance(entry, Caption))
    problems = tuple(entry for entry in found if isinstance(entry, Problem))
    if not found:
        raise InputError(f"{path}: the file holds no captions.")
    if not captions:
        first = min(problems, key=lambda problem: problem.fault is Fault.UNCAPTIONED_IMAGE)
        raise InputError(f"{first.describe(path)}, and the file holds no usable caption.")
    return CaptionFile(path, format_name, captions, problems, encoding, images[0], tuple(texts))


def _columns(rows: Sequence[Row], image_column: str | None, caption_column: str | None) -> tuple[list[str], list[str]]:
    if not rows:
        return [], []
    values = [value for row in rows[:SAMPLE] for value in row.values()]
    embedded = any(isinstance(value, bytes) or value == {"path": None} for value in values)
    if embedded and not (image_column or any(map(is_image_name, values))):
        raise Refusal(
            "the images are embedded and have no file names. Save them in a folder, and add a 'file_name' column "
            "or name the column that identifies them with --image-column"
        )
    images = choose(IMAGE, rows, image_column, taken=matching(caption_column, rows[0]))
    return images, choose(CAPTION, rows, caption_column, taken=images)


def _captions(row: Row, images: Sequence[str], columns: Sequence[str], has_ids: bool) -> Iterator[Caption | Problem]:
    name = next((as_name(row[column]) for column in images if column in row), "")
    values = [row[column] for column in columns if column in row]
    texts = as_texts(values)
    if not values:
        yield Problem(Fault.UNREADABLE_ROW, row.line, f"no caption among the keys {quoted(list(row))}", name)
    elif not texts:
        yield Problem(Fault.UNCAPTIONED_IMAGE, row.line, f"{quoted(name)} has no caption", name)
    details = {plain(key): value for key, value in row.items()}
    image_id = as_id(details.get("cocoid", details.get("imageid")))
    splits = [as_name(details[key]).lower() for key in _SPLIT_COLUMNS if key in details]
    subsets = [as_name(details[key]).lower() for key in _SUBSET_COLUMNS if key in details]
    split = next(iter(splits or filter(named_split, subsets)), None)
    marks = [mark for mark in ("rejected", "precanned") if str(details.get(f"is{mark}")).strip().lower() in _TRUE]
    digest = as_name(details.get("digest")) or None if details.keys() & {"format", "submission"} else None
    # Beside a filled caption column, a blank one only means that this image has fewer captions.
    for text in [text for text in texts if str(text).strip()] or texts[:1]:
        if marks:
            message = f"the caption {quoted(text)} is marked as {marks[0]}"
            yield Problem(Fault.REJECTED_CAPTION, row.line, message, name)
        elif isinstance(text, str):
            yield Caption(name, text, row.line, image_id if has_ids else None, split or None, digest)
        else:
            yield Problem(Fault.UNREADABLE_ROW, row.line, f"the caption {quoted(text)} is not text", name)


def _clean(caption: Caption, keep_empty: bool) -> Caption | Problem:
    name, line = caption.image, caption.line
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
    return Caption(name, text, line, caption.image_id, caption.split, caption.digest)


def _tidy(text: str) -> str:
    """One spelling for each accent, and no lone surrogates, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.encode(errors="replace").decode())
