"""Scores an agent before and after a change, in the same episodes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...data.files import write_document
from ...envs.house.world import World
from ..config.schema import FinetuneConfig, TeachConfig
from ..config.settings import to_json
from ..reproduction.running import RESULTS
from ..runtime import hosts
from ..runtime.workspace import provenance
from ..scoring import evaluation
from ..training.models import TrainedAgent


def compare(
    study: str,
    world: World,
    before: TrainedAgent,
    after: TrainedAgent,
    objects: Sequence[str],
    config: FinetuneConfig | TeachConfig,
    out: Path,
) -> dict[str, Any]:
    """Writes `out/results.json`, whose rows have the `cell` before or after."""
    trials = [evaluation.Trial(task, (name,)) for name in dict.fromkeys(objects) for task in evaluation.TASKS]

    def rows_of(name: str, score: Any) -> list[dict[str, Any]]:
        return evaluation.stored_rows(out / f"scores-{name}", score, trials, config.evaluation)

    baselines = rows_of("baselines", partial(evaluation.baseline_rows, world))
    rows = [
        evaluation.normalized({"study": study, "cell": cell, **row}, baselines)
        for cell, model in (("before", before), ("after", after))
        for row in rows_of(cell, partial(evaluation.agent_rows, world, model))
    ]
    results = {"rows": rows, "config": to_json(config), **provenance()}
    hosts.on_leader(lambda: write_document(out / RESULTS, results))
    return results
