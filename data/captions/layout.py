"""Works out a table's delimiter, first row and columns from its opening rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from .columns import caption_columns, image_column, is_header, is_image_name
from .records import Refusal, quoted
from .rows import Row, split_rows

DELIMITERS = "\t,;|"
SAMPLE_ROWS = 200
SAMPLE_CELLS = 100_000


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_line: int
    width: int
    image: int
    captions: tuple[int, ...]
    header: tuple[str, ...] | None


def find_layout(text: str, delimiters: str = DELIMITERS) -> Layout:
    samples = {delimiter: _sample(text, delimiter) for delimiter in delimiters}
    delimiter = max(samples, key=lambda delimiter: _fit(samples[delimiter]))
    rows = samples[delimiter]
    if header := _header(rows):
        return _from_header(delimiter, header, [row.cells for row in rows if row.line > header.line])
    if any(map(_names_an_image, rows)):
        return _from_content(delimiter, rows)
    if not all(samples.values()):
        raise Refusal("the file is empty, apart from delimiters")
    raise Refusal(
        f"found no image and caption columns in {quoted(delimiter.join(rows[0].cells))} or below it. "
        "Expected JSON, or a table with a header such as 'image,caption'",
        rows[0].line,
    )


def _sample(text: str, delimiter: str) -> list[Row]:
    rows, cells = [], 0
    for row in islice(split_rows(text, delimiter), SAMPLE_ROWS):
        rows.append(row)
        if (cells := cells + len(row.cells)) > SAMPLE_CELLS:
            break
    return rows


def _names_an_image(row: Row) -> bool:
    return len(row.cells) > 1 and any(map(is_image_name, row.cells))


def _fit(rows: Sequence[Row]) -> tuple[bool, int, int]:
    """The right delimiter reveals a header, and cuts out file names with no other delimiter left in them."""
    names = [cell for row in rows if len(row.cells) > 1 for cell in row.cells if is_image_name(cell)]
    return bool(_header(rows)), sum(set(name).isdisjoint(DELIMITERS) for name in names), len(names)


def _header(rows: Sequence[Row]) -> Row | None:
    """The candidate nearest above the first file name, since a title can read like a header."""
    above = list(takewhile(lambda row: not _names_an_image(row), rows))
    nearest_first = above[::-1] if len(above) < len(rows) else above
    return next((row for row in nearest_first if is_header(row.cells)), None)


def _from_header(delimiter: str, header: Row, body: Sequence[tuple[str, ...]]) -> Layout:
    names = header.cells
    image = image_column(names, body, header.line)
    assert image is not None
    if body and all(
        len(cells) == len(names) + 1 and cells[0].strip().isdecimal() and is_image_name(cells[image + 1])
        for cells in body
    ):  # R writes an index column with no header cell.
        names, image = ("", *names), image + 1
    captions = caption_columns(names, header.line)
    holders = _image_name_counts(body)
    if image not in holders and len(holders) == 1 and holders.total() > len(body) / 2:
        # An id column beside file names under a header that is not in the list.
        image = next((column for column in holders if column not in captions), image)
    return Layout(delimiter, header.line + 1, len(names), image, captions, header.cells)


def _from_content(delimiter: str, rows: Sequence[Row]) -> Layout:
    """With no known header, the image column holds file names and the caption column holds phrases."""
    (image, count), *rivals = _image_name_counts([r.cells for r in rows if len(r.cells) > 1]).most_common(2)
    body = [row for row in rows if len(row.cells) > max(image, 1) and is_image_name(row.cells[image])]
    if rivals and rivals[0][1] > count / 2:
        raise _ambiguous([image, rivals[0][0]], "image", body[0].line)

    def share(column: int, words: int) -> float:
        cells = [row.cells[column] for row in body if column < len(row.cells)]
        hits = sum(len(cell.split()) >= words and any(map(str.isalpha, cell)) for cell in cells)
        return hits / len(body)

    # Unquoted delimiters in captions make some rows longer, so the shortest row with words sets the width.
    worded = [r.cells for r in body if sum(any(map(str.isalpha, cell)) for cell in r.cells) > 1]
    if not worded:
        raise Refusal("found a column of image names and no column of captions", body[0].line)
    width = min(map(len, worded))
    texts = [column for column in range(width) if column != image and share(column, words=1) > 0]
    phrases = [column for column in texts if share(column, words=2) >= 0.5] or texts
    if len(phrases) > 1:
        raise _ambiguous(phrases, "caption", body[0].line)
    return Layout(delimiter, body[0].line, width, image, tuple(phrases), None)


def _image_name_counts(body: Sequence[tuple[str, ...]]) -> Counter[int]:
    return Counter(column for cells in body for column, cell in enumerate(cells) if is_image_name(cell))


def _ambiguous(columns: Sequence[int], role: str, line: int) -> Refusal:
    listed = " and ".join(str(column + 1) for column in sorted(columns)[:4])
    return Refusal(
        f"columns {listed} could each hold the {role}. Add a header that names one 'image' and one 'caption'",
        line,
    )
