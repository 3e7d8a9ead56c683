"""Delimited text to rows of cells.

The `csv` module lets one stray quote swallow the rows after it, and Flickr's files are full of bare quotes.
Here a cell is quoted only if its closing quote ends it; any other quote is text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .columns import is_image_name
from .records import Refusal

MAX_ROW_CHARACTERS = 1_000_000
MAX_COLUMNS = 16_384  # The width of an Excel sheet.

_BLANK_LINES = re.compile(r"\n+")


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yields the rows that are not blank, each with the line that it starts on."""
    stop = re.escape(delimiter)
    quoted_cell = re.compile(rf' *"([^"]*(?:""[^"]*)*)" *(?={stop}|\n)')
    bare_cell = re.compile(rf"[^{stop}\n]*")
    text += "\n"
    start, line = 0, 1
    while start < len(text):
        if blank := _BLANK_LINES.match(text, start):
            start, line = blank.end(), line + len(blank[0])
            continue
        end = text.index("\n", start)
        if end - start > MAX_ROW_CHARACTERS:
            raise Refusal(f"the row is beyond the limit of {MAX_ROW_CHARACTERS:,} characters", line)
        if text.find('"', start, end) < 0:
            cells = text[start:end].split(delimiter)
        else:
            cells, end = [], start - 1
            while not cells or text[end] != "\n":
                match = quoted_cell.match(text, end + 1, end + MAX_ROW_CHARACTERS)
                if match and not _swallows_rows(match[1], delimiter):
                    cells.append(match[1].replace('""', '"'))
                else:
                    match = bare_cell.match(text, end + 1)
                    assert match
                    cells.append(match[0])
                end = match.end()
        if len(cells) > MAX_COLUMNS:
            raise Refusal(f"the row is beyond the limit of {MAX_COLUMNS:,} cells", line)
        if any(cell.strip() for cell in cells):
            yield Row(line, tuple(cells))
        line += text.count("\n", start, end + 1)
        start = end + 1


def _swallows_rows(cell: str, delimiter: str) -> bool:
    """Whether two stray quotes on different rows only look like one cell with line breaks."""
    lines = cell.split("\n")
    return len(lines) > 1 and any(
        delimiter in line and any(map(is_image_name, line.split(delimiter))) for line in lines
    )
