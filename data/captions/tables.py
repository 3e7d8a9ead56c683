"""CSV, TSV and Flickr token files. A token file is a table whose image names end in `#0`, `#1`, …"""

import ast
import re
from collections.abc import Iterator

from .columns import without_flickr_number
from .layout import DELIMITERS, Layout, find_layout
from .records import Caption, Fault, Problem, quoted
from .rows import Row, split_rows

_SEP_LINE = re.compile(r'\n*"?sep=([^\w\n"])"?[,;\t ]*(?=\n|$)', re.IGNORECASE)
_TOKEN_NAME = r"^([^\s#,;|]+#\d+)"


def parse_table(text: str) -> tuple[str, list[Caption | Problem]]:
    """Returns the format's name and the entries."""
    delimiters = DELIMITERS
    if stated := _SEP_LINE.match(text):
        delimiters, text = stated[1], "\n" * stated[0].count("\n") + text[stated.end() :]
    else:  # Editors turn a token file's tabs into spaces.
        text = re.sub(rf"{_TOKEN_NAME} +(?![ \t,;|])", "\\1\t", text, flags=re.MULTILINE)
    layout = find_layout(text, delimiters)
    entries = [entry for row in split_rows(text, layout.delimiter) for entry in _entries(row, layout)]
    if re.search(rf"{_TOKEN_NAME}\t", text[:10_000], re.MULTILINE):
        return "Flickr tokens", entries
    return "TSV" if layout.delimiter == "\t" else "CSV", entries


def _entries(row: Row, layout: Layout) -> Iterator[Caption | Problem]:
    def unreadable(why: str) -> Problem:
        return Problem(Fault.UNREADABLE_ROW, row.line, f"{quoted(layout.delimiter.join(row.cells))} {why}")

    cells = [*row.cells, *[""] * (layout.width - len(row.cells))]
    if row.line < layout.first_line:
        # Titles pass in silence, but with no header a row that holds a phrase may have been meant as data.
        if layout.header is None and any(len(cells[column].split()) > 2 for column in layout.captions):
            yield unreadable("is taken for a title, as it names no image file")
        return
    if row.cells == layout.header:  # Files joined end to end repeat it.
        return
    if any(cell.strip() for cell in cells[layout.width :]):
        if layout.captions != (layout.width - 1,) or layout.delimiter == "\t":
            yield unreadable(f"has {len(cells)} cells, not {layout.width}. Put the caption in quotes")
            return
        cells[layout.width - 1] = layout.delimiter.join(cells[layout.width - 1 :])
    texts = [text for column in layout.captions for text in _unpack(cells[column])]
    image = without_flickr_number(cells[layout.image])
    # Beside a filled caption column, a blank one only means that this image has fewer captions.
    for text in [text for text in texts if text.strip()] or [""]:
        yield Caption(image, text, row.line)


def _unpack(cell: str) -> list[str]:
    """pandas writes a list of captions into one cell as `['a dog', 'a pup']`."""
    if cell.startswith(("['", '["')) and cell.endswith("]"):
        try:
            texts = ast.literal_eval(cell)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return [cell]
        if all(isinstance(text, str) for text in texts):
            return list(texts)
    return [cell]
