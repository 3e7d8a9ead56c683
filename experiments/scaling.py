"""Scaling curves: how each method's captions improve with the number of labels."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..agents.config import Method
from ..data.files import atomic_write, write_document
from . import hosts
from .config import Experiment, Runtime
from .figures import to_png
from .pipeline import Pipeline
from .progress import say
from .settings import changed, to_json
from .workspace import Workspace, locked, provenance


def scaling_figure(rows: Sequence[dict[str, Any]]) -> Figure:
    """Lines join the means, and dots are seeds."""
    measures = {
        "Colour-object accuracy": lambda row: row["color_object_accuracy"],
        "CIDEr-D": lambda row: row["cider_d"],
    }
    for name in rows[0]["held_out"]:
        measures[f"Names a {name} in view"] = lambda row, name=name: row["held_out"][name]["true_positive_rate"]  # type: ignore[misc]
    figure = Figure(figsize=(3.8 * len(measures), 3.4), layout="constrained")
    for panel, (title, measure) in zip(figure.subplots(1, len(measures)), measures.items(), strict=True):
        for method in dict.fromkeys(row["method"] for row in rows):
            labels, values = np.array(
                [(row["labels"], measure(row)) for row in rows if row["method"] == method], float
            ).T
            counts = np.unique(labels)
            (line,) = panel.plot(counts, [values[labels == count].mean() for count in counts], label=method)
            panel.scatter(labels, values, s=14, color=line.get_color())
        panel.set(title=title, xlabel="Synthetic captions", xscale="log")
        panel.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    return figure


def run_scaling(
    base: Experiment,
    labels: Sequence[int],
    methods: Sequence[Method],
    seeds: Sequence[int],
    out: Path,
    runtime: Runtime,
) -> list[dict[str, Any]]:
    """Trains a captioner for each cell, and rewrites `scaling.json` and `scaling.png` as each one finishes."""
    pipelines = [
        Pipeline(
            changed(base, {"seed": seed, "captions.count": count, "captioner.method": method}),
            Workspace(out, shared=True),
            runtime,
        )
        for seed, count, method in itertools.product(seeds, labels, methods)
    ]
    for pipeline in pipelines:
        pipeline.check()
    rows: list[dict[str, Any]] = []

    def write() -> None:
        write_document(out / "scaling.json", {"rows": rows, "config": to_json(base), **provenance()})
        with atomic_write(out / "scaling.png") as file:
            file.write(to_png(scaling_figure(rows)))

    with locked(out):
        while pipelines:
            config = (pipeline := pipelines.pop(0)).config
            cell = {"method": config.captioner.method, "labels": config.captions.count, "seed": config.seed}
            say(f"[{len(rows) + 1}/{len(rows) + 1 + len(pipelines)}] {cell}")
            rows.append(cell | pipeline.captioner_quality())
            hosts.on_leader(write)
    return rows
