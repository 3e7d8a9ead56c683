"""Scaling curves: how each method's captions improve with the number of labels."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...agents.config import Method
from ...data.errors import InputError
from ...data.files import SETTINGS_FORMAT, write_document
from ...envs.house.settings import HOUSE
from ...legacy.migrate import read_current
from ..config.schema import Experiment, Runtime
from ..config.settings import changed, differences, to_json
from ..reports.redrawing import redraw
from ..reproduction.pipeline import Pipeline
from ..runtime import compilation_cache, hosts
from ..runtime.progress import say
from ..runtime.provenance import provenance
from ..runtime.workspace import Workspace, locked


def run_scaling(
    base: Experiment,
    labels: Sequence[int],
    methods: Sequence[Method],
    seeds: Sequence[int],
    out: Path,
    runtime: Runtime,
) -> list[dict[str, Any]]:
    """Trains a captioner for each cell, and adds it to `scaling.json` as it finishes. Earlier cells there are kept."""
    if base.environment != HOUSE:
        raise InputError(
            "The curves are of colour-object accuracy, which only the house measures. Leave out --environment."
        )
    novel = base.captions.novel * len(base.demonstrations.held_out)
    if min(labels) <= novel:
        raise InputError(f"Each of --labels must be above {novel}, the captions that name a held-out object.")
    cells = [{"seed": s, "labels": n, "method": m} for s, n, m in itertools.product(seeds, labels, methods)]

    def pipeline_of(cell: dict[str, Any]) -> Pipeline:
        changes = {"seed": cell["seed"], "captions.count": cell["labels"] - novel, "captioner.method": cell["method"]}
        return Pipeline(changed(base, changes), Workspace(out / "stages", shared=True), runtime)

    for cell in cells:
        pipeline_of(cell).check()
    path, config = out / "scaling.json", to_json(base)
    with locked(out):
        earlier = read_current(path, "rows", "config") if path.exists() else {"rows": [], "config": config}
        if changes := differences(earlier["config"], config):
            raise InputError(f"{path} was made with other settings: {'; '.join(changes)}. Use another --out.")
        rows = earlier["rows"]
        for number, cell in enumerate(cells, 1):
            if not any(cell.items() <= row.items() for row in rows):
                say(f"[{number}/{len(cells)}] {cell['method']}, {cell['labels']:,} labels, seed {cell['seed']}")
                pipeline = pipeline_of(cell)
                folder = pipeline.stages["captioner"].folder.relative_to(out).as_posix()
                rows.append(cell | pipeline.captioner_quality() | provenance() | {"captioner": folder})
                hosts.on_leader(
                    partial(write_document, path, {"format": SETTINGS_FORMAT, "rows": rows, "config": config})
                )
                compilation_cache.unload()
        hosts.on_leader(lambda: redraw(out))
    return rows
