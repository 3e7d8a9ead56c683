"""CSV, TSV and Flickr token files. A token file is a table whose image names end in `#0`, `#1`, …"""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from .columns import CAPTION, IMAGE, SAMPLE, is_header, is_image_name, knows, matching
from .records import Fault, Problem, Refusal, Row, quoted

DELIMITERS = "\t,;|"

_SEP_LINE = re.compile(r'\A(\n*)"?sep=([^\w\n"])"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_TOKEN_NAME = r"(?m)^([^\s#,;|]+#\d+)"


class Record(NamedTuple):
    line: int
    text: str
    cells: list[str]

    def problem(self, why: str) -> Problem:
        return Problem(Fault.UNREADABLE_ROW, self.line, f"{quoted(self.text)} {why}")


def split_table(text: str) -> tuple[str, list[Record]]:
    """The delimiter, and the rows that are not blank."""
    if stated := _SEP_LINE.match(text):
        delimiters, text = stated[2], stated[1] + text[stated.end() :]
    else:  # Editors turn a token file's tabs into spaces.
        delimiters, text = DELIMITERS, re.sub(rf"{_TOKEN_NAME} +(?![ \t,;|])", "\\1\t", text)
    if not re.search(rf'[^\s"{re.escape(delimiters)}]', text):
        raise Refusal("the file is empty")
    lines = text.split("\n")

    def fit(delimiter: str) -> tuple[bool, int, int, int]:
        """The right delimiter reveals a header, and cuts out file names with no other delimiter left in them."""
        rows = [record.cells for record in islice(_records(lines, delimiter), SAMPLE) if len(record.cells) > 1]
        names = [cell for cells in rows for cell in cells if is_image_name(cell)]
        has_header = any(map(is_header, takewhile(lambda cells: not any(map(is_image_name, cells)), rows)))
        return has_header, sum(set(name).isdisjoint(DELIMITERS) for name in names), len(names), len(rows)

    delimiter = max(delimiters, key=fit)
    return delimiter, list(_records(lines, delimiter))


def _records(lines: Sequence[str], delimiter: str) -> Iterator[Record]:
    """A row whose quotes are not CSV's is split as it stands: in Flickr's files, quotes are text."""
    start, stop = 0, re.escape(delimiter)
    while start < len(lines):
        text = lines[start]
        padded = re.sub(rf'((?:^|{stop}) *"(?:[^"]|"")+") +(?={stop}|$)', r"\1", text) if '" ' in text else text
        following = (f"{padded if n == start else lines[n]}\n" for n in range(start, len(lines)))
        spaced = re.search(rf'(^|{stop}) +"', text) is not None
        reader = csv.reader(following, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:
            cells, length = text.split(delimiter), 1
        inner_lines = [line for cell in cells if "\n" in cell for line in cell.split("\n") if delimiter in line]
        if any(is_image_name(part) for line in inner_lines for part in line.split(delimiter)):
            cells, length = text.split(delimiter), 1  # Two stray quotes only looked like a cell with line breaks.
        if any(map(str.strip, cells)):
            yield Record(start + 1, text, cells)
        start += length


@dataclass(frozen=True)
class Table:
    delimiter: str
    names: list[str]
    body: list[Record]
    doubtful_titles: list[Record]

    @property
    def format(self) -> str:
        if any(re.match(rf"{_TOKEN_NAME}\t", record.text) for record in self.body[:SAMPLE]):
            return "Flickr tokens"
        return "TSV" if self.delimiter == "\t" else "CSV"

    def row(self, line: int, cells: Sequence[str]) -> Row:
        return Row(zip(self.names, [*cells, *[""] * len(self.names)], strict=False), line)

    def rows(self, captions: Collection[str], images: Collection[str]) -> Iterator[Row | Problem]:
        """Rejoins a last caption that unquoted delimiters cut, and reports any other that they may have."""
        yield from (title.problem("is taken for a title, as it names no image file") for title in self.doubtful_titles)
        width, places = len(self.names), [i for i, name in enumerate(self.names) if name in captions]
        inner = [i for i in places if i < width - 1 and self.names[i + 1] not in images]
        usual = max(width, min(len(record.cells) for record in self.body))  # Some exports end each row with blanks.
        for record in self.body:
            cells = record.cells
            surplus = any(map(str.strip, cells[width:]))
            if surplus and places == [width - 1] and self.delimiter != "\t":
                cells = [*cells[: width - 1], self.delimiter.join(cells[width - 1 :])]
            elif surplus or any(self._may_be_cut(record, place, len(cells) > usual) for place in inner):
                yield record.problem(f"has a caption that {self.delimiter!r} may have cut. Put the caption in quotes")
                continue
            yield self.row(record.line, cells)

    def _may_be_cut(self, record: Record, place: int, too_long: bool) -> bool:
        caption, after = [*record.cells[place : place + 2], "", ""][:2]
        unquoted = self.delimiter != "\t" and caption + self.delimiter + after in record.text
        # Prose has a space after a comma, which stands out where the row's other delimiters have none.
        reads_on = after.startswith(" ") and not all(cell.startswith(" ") for cell in record.cells[1:] if cell)
        return unquoted and any(map(str.isalpha, after)) and (too_long or reads_on)


def parse_table(text: str, stated: Sequence[str]) -> Table:
    """Finds the header below any titles, helped by the `stated` columns. With none, columns are named 1, 2, …"""
    delimiter, records = split_table(text)
    above = list(takewhile(lambda r: len(r.cells) < 2 or not any(map(is_image_name, r.cells)), records))
    below = records[len(above) :]
    # Unquoted delimiters make some rows longer, so the shortest row with a name and words sets the width.
    named = [r.cells for r in below[:SAMPLE] if any(map(is_image_name, r.cells))]
    widths = [len(cells) for cells in named if sum(any(map(str.isalpha, cell)) for cell in cells) > 1]
    width = min(widths, default=len((below or records)[0].cells))

    # A title can read like a header, so the row nearest above the first file name is tried first.
    tried = [record for record in (above[::-1] if below else above[:SAMPLE]) if len(record.cells) > 1]
    phrases = [r for r in tried if any(len(cell.split()) > 2 for cell in r.cells[1:])]
    stated_names = [name for name in stated if not name.isdecimal()]
    headers = [r for r in tried if is_header(r.cells) or any(matching(name, r.cells) for name in stated_names)]
    if not headers and tried and len(stated_names) == len(stated):
        partly_known = any(knows(role, cell) for role in (IMAGE, CAPTION) for cell in tried[0].cells)
        headers = tried[:1] if partly_known or (len(tried[0].cells) >= width and tried[0] not in phrases) else []
    if not headers:
        return Table(delimiter, [str(n + 1) for n in range(width)], below or records, phrases if below else [])

    line, _, cells = headers[0]
    body = [record for record in records if record.line > line and record.cells != cells]  # Joined files repeat it.
    if body and all(len(r.cells) == len(cells) + 1 and r.cells[0].strip().isdecimal() for r in body):
        shifted = zip(cells, body[0].cells[1:], strict=True)
        if any(knows(IMAGE, name) and is_image_name(value) for name, value in shifted):
            cells = ["", *cells]  # R writes an index column with no header cell.
    names = Row((name.strip() or str(n), None) for n, name in enumerate(cells, 1))
    return Table(delimiter, list(names), body, [])
