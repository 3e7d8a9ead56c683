"""Results for other programs: CSV for a spreadsheet or a plot of one's own, and LaTeX for a paper."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from .summaries import Row, cell_of, failure_names, summarize
from .tables import TextTable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # or the line break before it would take it for a length
    "*": "{*}",
    "–": "--",
    "−": "$-$",
    "×": r"$\times$",
    "÷": r"$\div$",
}


def to_csv(lines: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell for cell in line]
        for line in lines
    )
    return text.getvalue()


def score_lines(rows: Sequence[Row], axes: Sequence[str]) -> list[list[Any]]:
    """A header, and then a line for each cell and trial, with its numbers unrounded."""
    settings, failures = ["condition", *(axis for axis in axes if axis != "condition")], failure_names(rows)
    first = {(cell_of(row), row["task"], row["object"]): row for row in reversed(rows)}
    header = ["cell", *settings, "task", "object", "seeds", "episodes", "reward", "low", "high", "normalized"]
    lines: list[list[Any]] = [header + failures]
    for s in summarize(rows):
        row = first[s.cell, s.task, s.object]
        trial = [s.cell, *map(row.get, settings), s.task, s.object, len(s.seeds), row["episodes"]]
        lines.append([*trial, s.mean, *s.interval, s.normalized, *map(s.failed, failures)])
    return lines


def to_latex(table: TextTable) -> str:
    """A `tabular` that needs no package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(" ".join(cell.split()).translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    columns = "l" + "r" * (len(table.header) - 1)
    body = [r"\hline", line(table.header), r"\hline", *map(line, table.rows), r"\hline"]
    return "\n".join([f"% {table.title}", f"\\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])
