"""Files and folders as rows of named values."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError, require
from ..files import decode
from ..images import list_images
from .json_formats import as_entries, json_values
from .records import Fault, Problem, Refusal, Row
from .tables import split_table

MAX_FILE_BYTES = 512 * 2**20

_WAY_ON = "Save it as CSV or JSON in UTF-8, or give --encoding"


def read_rows(
    path: Path, encoding: str | None = None, is_header: Callable[[Sequence[str]], bool] = lambda _: True
) -> list[tuple[int, dict[str, Any]]]:
    """The line and record of each row of a table with a header, JSON Lines, a JSON list of objects, or Parquet.

    Rows above the first that `is_header` are titles. Any malformed row is refused.
    In Parquet, a row's number stands for its line.
    """
    try:
        entries = parquet_rows(path) if is_parquet(path) else _text_rows(read_file(path, encoding)[0], is_header)
    except Refusal as refusal:
        raise InputError(refusal.describe(path)) from None
    if problem := next((entry for entry in entries if isinstance(entry, Problem)), None):
        raise InputError(f"{problem.describe(path)}.")
    return [(row.line, dict(row)) for row in entries if isinstance(row, Row)]


def _text_rows(text: str, is_header: Callable[[Sequence[str]], bool]) -> list[Row | Problem]:
    if values := json_values(text):
        return as_entries(values[0] if len(values) == 1 and isinstance(values[0], list) else values)
    delimiter, records = split_table(text)
    header, *body = records[next((at for at, record in enumerate(records) if is_header(record.cells)), 0) :]
    names = [name.strip() for name in header.cells]
    if len(names) < 2 or len(set(names) - {""}) < len(names) - names.count(""):
        raise Refusal("expected JSON, Parquet, or a header that names each of several columns once", header.line)
    for line, row, cells in body:
        if len(cells) != len(names):
            raise Refusal(f"the row has {len(cells)} cells, and the header {len(names)}", line)
        if cells == row.split(delimiter) and any(cell.startswith('"') for cell in cells):
            raise Refusal("a quote opens a cell and does not close it", line)
    return [Row(zip(names, cells, strict=True), line) for line, _, cells in body]


def read_file(path: Path, encoding: str | None) -> tuple[str, str]:
    """The text, with plain line feeds, and its encoding."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder, not a file' if path.exists() else 'does not exist'}.")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Refusal(f"the file is beyond the limit of {MAX_FILE_BYTES // 2**20} MiB")
    text, encoding = decode(data, path, encoding, _WAY_ON)
    # Joined files have byte-order marks in the middle, DOS tools end with Ctrl-Z, and fixed-width exports pad.
    text = text.replace("\ufeff", "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    return re.sub(r"(?m)^```\w* *$", "", text), encoding  # Pasted from Markdown.


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_rows(path: Path) -> list[Row | Problem]:
    """Leaves out the `bytes` of Hugging Face's embedded images, which are nearly all of such a file."""
    parquet = require("pyarrow.parquet", "parquet")
    try:
        with parquet.ParquetFile(path) as file:
            leaves = [column.path for column in file.schema if not column.path.endswith(".bytes")]
            records = file.read(columns=leaves).to_pylist()
    except (ValueError, OSError, NotImplementedError) as error:
        raise Refusal(f"the Parquet file is damaged. Fetch or export it again: {str(error).rstrip('. ')}") from None
    return [Row(record.items(), number) for number, record in enumerate(records, 1)]


def sidecar_rows(folder: Path, encoding: str | None) -> tuple[list[Row | Problem], str]:
    """Each image with the lines of the `.txt` beside it, and the encodings met."""
    texts = {path.with_suffix(""): path for path in sorted(folder.rglob("[!.]*.[tT][xX][tT]")) if path.is_file()}
    entries: list[Row | Problem] = []
    encodings = {}
    for number, image in enumerate(list_images(folder), 1):
        lines = []
        if sidecar := texts.get(image) or texts.get(image.with_suffix("")):
            text, encodings[sidecar] = read_file(sidecar, encoding)
            lines = [line for line in text.split("\n") if line.strip()] or [""]
        entries.append(Row([("image", image.relative_to(folder).as_posix()), ("text", lines)], number))
    if not encodings:
        raise InputError(f"{folder} is a folder, and no image in it has a .txt beside it. Give the caption file.")
    for number, orphan in enumerate((path for path in texts.values() if path not in encodings), len(entries) + 1):
        entries.append(Problem(Fault.MISSING_IMAGE, number, f"{orphan.relative_to(folder)} has no image beside it"))
    return entries, ", ".join(sorted(set(encodings.values())))
