"""Draws every table and figure of a folder of results from the stored documents, and refreshes tables in docs."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ...data.errors import InputError
from ...data.files import atomic_write, read_document, well_formed, write_text
from . import figures, tables
from .pages import data_url, render_page
from .tables import TextTable

SUMMARY = "summary.html"
_MARKED = re.compile(r"<!-- table (.+?) -->.*?<!-- end -->", re.DOTALL)


class Section(NamedTuple):
    """Of one folder. Its tables' names begin with the folder's."""

    folder: Path
    description: str
    tables: dict[str, TextTable]
    figure: Callable[[], Figure] | None = None
    failed: Sequence[Mapping[str, Any]] = ()


def _agents(folder: Path, results: Mapping[str, Any]) -> Section:
    rows, failed = results["rows"], [*results.get("failed", ()), *results.get("unfinished", ())]
    found = {"": tables.scores_table(rows), "-details": tables.details_table(rows)} if rows else {}
    if results.get("swaps"):
        found["-swaps"] = tables.swaps_table(results["swaps"])
    figure = (lambda: figures.outcome_bars(rows)) if rows else None
    return Section(folder, results.get("description", ""), found, figure, failed)


def _scaling(folder: Path, results: Mapping[str, Any]) -> Section:
    rows = results["rows"]
    return Section(folder, "", {"": tables.scaling_table(rows)}, lambda: figures.scaling_curves(rows))


def _sections(root: Path) -> Iterator[Section]:
    """Folders of single measurements, such as benchmarks on several machines, share their parent's table."""
    siblings = defaultdict(list)
    for path in sorted(path for depth in ("", "*/", "*/*/") for path in root.glob(f"{depth}*.json")):
        if section := {"results.json": _agents, "scaling.json": _scaling}.get(path.name):
            document = read_document(path, "rows")
            with well_formed(path):
                found = section(path.parent, document)
            yield found
        elif path.name in ("quality.json", "bench.json"):
            document = read_document(path)
            table = tables.bench_table if path.name == "bench.json" else tables.own_images_table
            if table is tables.bench_table or "best_constant" in document:
                with well_formed(path):
                    table([document])
                siblings[root if path.parent == root else path.parent.parent, table].append(document)
    for (folder, table), documents in siblings.items():
        yield Section(folder, "", {"": table(documents)})


def _name(root: Path, section: Section) -> str:
    return section.folder.relative_to(root).as_posix() if section.folder != root else root.resolve().name


def markdown_tables(root: Path) -> dict[str, str]:
    return {
        _name(root, section) + ending: table.markdown()
        for section in _sections(root)
        for ending, table in section.tables.items()
    }


def redraw(root: Path) -> dict[str, str]:
    """Writes `tables.md` and `figure.png` beside each set of results, and a page of them all. Returns the tables."""
    shown = []
    for section in list(_sections(root)):
        write_text(section.folder / "tables.md", "\n\n".join(t.markdown() for t in section.tables.values()) + "\n")
        png = figures.to_png(section.figure()) if section.figure else None
        if png:
            with atomic_write(section.folder / "figure.png") as file:
                file.write(png)
        shown.append(section._asdict() | {"name": _name(root, section), "figure": png and data_url(png, "png")})
    if not shown:
        raise InputError(f"There are no results in {root}.")
    write_text(root / SUMMARY, render_page(SUMMARY, sections=shown))
    return markdown_tables(root)


def with_tables(text: str, found: Mapping[str, str], path: Path) -> str:
    def refreshed(match: re.Match[str]) -> str:
        if match[1] not in found:
            raise InputError(f"{path} asks for the table {match[1]}, and the results have {', '.join(found)}.")
        return f"<!-- table {match[1]} -->\n{found[match[1]]}\n<!-- end -->"

    return _MARKED.sub(refreshed, text)
