"""Draws every table and figure of a folder of results from the stored documents, and refreshes tables in docs."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ...data.errors import InputError
from ...data.files import atomic_write, read_document, well_formed, write_text
from ..config.schema import HOUSE
from ..config.stored import read_settings
from . import exports, figures, tables
from .findings import findings, headline, key_to_conditions
from .pages import render_page
from .summaries import Row, cell_of
from .tables import TextTable

SUMMARY = "summary.html"
AGENT_TITLES = {
    "reproduce": "One run",
    "teach": "Teaching a new object",
    "photos": "Words from a few photos",
    "finetune": "Fine-tuning with reward",
    "learner": "Words from a few captions",
}
# The shipped studies that test the main claim against the strongest baselines.
HEADLINE_STUDIES = ("house", "losses", "babyai")
_MARKED = re.compile(r"<!-- table (.+?) -->.*?<!-- end -->", re.DOTALL)


class Evidence(NamedTuple):
    """The finished runs of the cells that test a claim."""

    claim: str
    table: TextTable | None
    findings: list[str]


class Section(NamedTuple):
    """Of one folder. Its tables' names begin with the folder's."""

    folder: Path
    title: str
    tables: dict[str, TextTable]
    description: str = ""
    figure: Callable[[], Figure] | None = None
    panels: Sequence[Callable[[], Figure]] = ()  # the figure in parts, for the page
    rows: Sequence[Row] = ()  # agents' scores
    findings: Sequence[str] = ()
    failed: Sequence[Mapping[str, Any]] = ()
    lines: Sequence[Sequence[Any]] = ()  # for the CSV file, where they differ from the first table's
    claims: Sequence[Evidence] = ()


def _evidence(claim: Mapping[str, Any], results: Mapping[str, Any]) -> Evidence:
    rows, runs = (
        [each for cell in claim["cells"] for each in results[key] if each["cell"] == cell] for key in ("rows", "runs")
    )
    table = tables.scores_table(rows) if rows else tables.captioners_table(runs)
    return Evidence(claim["text"], table, findings(rows))


def _agents(folder: Path, results: Mapping[str, Any]) -> Section:
    if results.get("study") == "scaling" and results["runs"] and not results["rows"]:
        return _scaling(folder, {"rows": tables.scaling_rows(results["runs"])})
    rows, failed = results["rows"], [*results.get("failed", ()), *results.get("unfinished", ())]
    found = {"": tables.scores_table(rows), "-details": tables.details_table(rows)} if rows else {}
    if results.get("swaps"):
        found["-swaps"] = tables.swaps_table(results["swaps"])
    if captioners := tables.captioners_table(results.get("runs", ())):
        found["-captioners"] = captioners
    title = AGENT_TITLES.get(rows[0].get("study"), "A study of agents") if rows else "A study"
    figure = partial(figures.outcome_bars, rows) if rows else None
    panels = [partial(figures.outcome_bars, trial) for trial in figures.by_trial(rows)]
    description, lines = results.get("description", ""), exports.score_lines(rows, results.get("axes", ()))
    lines = [captioners.header, *captioners.rows] if captioners and not rows else lines
    claims = [_evidence(claim, results) for claim in results.get("claims", ())]
    return Section(folder, title, found, description, figure, panels, rows, findings(rows), failed, lines, claims)


def _scaling(folder: Path, results: Mapping[str, Any]) -> Section:
    rows = results["rows"]
    figure = partial(figures.scaling_curves, rows)
    panels = [partial(figure, title) for title in figures.scaling_measures(rows)]
    return Section(
        folder, "Captioners, by their number of labels", {"": tables.scaling_table(rows)}, "", figure, panels
    )


def _measurements(folder: Path, results: Mapping[str, Any]) -> Section:
    return Section(folder, results["title"], {"": tables.measurements_table(results["rows"])}, results["hardware"])


def _sections(root: Path) -> Iterator[Section]:
    """Folders of single measurements, such as benchmarks on several machines, share their parent's table."""
    siblings = defaultdict(list)
    kinds = {"results.json": _agents, "scaling.json": _scaling, "measurements.json": _measurements}
    for path in sorted(path for depth in ("", "*/", "*/*/") for path in root.glob(f"{depth}*.json")):
        if section := kinds.get(path.name):
            document = read_settings(path, "rows")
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
        title = "Speed" if table is tables.bench_table else "Captioners of image files"
        waits = [document for document in documents if "waits" in document]
        yield Section(folder, title, {"": table(documents)} | ({"-waits": tables.waits_table(waits)} if waits else {}))


def _name(root: Path, section: Section) -> str:
    return section.folder.relative_to(root).as_posix() if section.folder != root else root.resolve().name


def markdown_tables(root: Path) -> dict[str, str]:
    """Results from several environments also get the table `worlds`."""
    sections = list(_sections(root))
    found = {_name(root, section) + ending: table for section in sections for ending, table in section.tables.items()}
    if len(headlines := _headlines(sections)) > 1:
        found.setdefault("worlds", tables.worlds_table({_environment(each.rows[0]): each.rows for each in headlines}))
    return {name: table.markdown() for name, table in found.items()}


def _environment(row: Row) -> str:
    return row.get("environment", HOUSE)


def _headlines(sections: Sequence[Section]) -> list[Section]:
    """For each environment, the section that best tests inner speech against its absence. Scores play no part."""

    def weight(section: Section) -> tuple[bool, bool, int]:
        compares = {"bc", "bc+cm"} <= {row["condition"] for row in section.rows}
        return section.rows[0].get("study") in HEADLINE_STUDIES, compares, len(section.rows)

    best: dict[str, Section] = {}
    for section in sorted((section for section in sections if section.rows), key=weight, reverse=True):
        best.setdefault(_environment(section.rows[0]), section)
    return sorted(best.values(), key=lambda section: _environment(section.rows[0]) != HOUSE)


def _summary_page(root: Path, sections: Sequence[Section]) -> str:
    headlines = _headlines(sections)
    shown = [
        section._asdict()
        | {
            "name": _name(root, section),
            "environments": list(dict.fromkeys(map(_environment, section.rows))),
            "conditions": {cell_of(row): row["condition"] for row in section.rows if cell_of(row) != row["condition"]},
            "headline": headline(section.rows),
            "charts": [figures.chart(panel()) for panel in section.panels],
        }
        for section in (*headlines, *(section for section in sections if section not in headlines))
    ]
    key = key_to_conditions([row for section in sections for row in section.rows])
    return render_page(SUMMARY, sections=shown, headlines=shown[: len(headlines)], key=key)


def redraw(root: Path) -> dict[str, str]:
    """Writes tables and a figure beside each set of results, and a page of them all. Returns the tables."""
    if not (sections := list(_sections(root))):
        raise InputError(f"There are no results in {root}.")
    for section in sections:
        write_text(section.folder / "tables.md", "\n\n".join(t.markdown() for t in section.tables.values()) + "\n")
        write_text(section.folder / "tables.tex", "\n\n".join(map(exports.to_latex, section.tables.values())) + "\n")
        lines = section.lines or [section.tables[""].header, *section.tables[""].rows]
        write_text(section.folder / "table.csv", exports.to_csv(lines))
        if section.figure:
            with atomic_write(section.folder / "figure.png") as file:
                file.write(figures.to_png(section.figure()))
    write_text(root / SUMMARY, _summary_page(root, sections))
    return markdown_tables(root)


def with_tables(text: str, found: Mapping[str, str], path: Path) -> str:
    def refreshed(match: re.Match[str]) -> str:
        if match[1] not in found:
            raise InputError(f"{path} asks for the table {match[1]}, and the results have {', '.join(found)}.")
        return f"<!-- table {match[1]} -->\n{found[match[1]]}\n<!-- end -->"

    return _MARKED.sub(refreshed, text)
