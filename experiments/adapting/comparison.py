"""Scores an agent before and after a change, in the same episodes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...data.files import write_document
from ...envs.house.domain import House
from ...envs.house.settings import HOUSE
from ...envs.house.world import World
from ..config.schema import TeachConfig
from ..config.settings import fingerprint, to_json
from ..reproduction.begun import RESULTS
from ..runtime import hosts
from ..runtime.provenance import provenance
from ..scoring.examiners import HouseExaminer
from ..scoring.rows import normalized, stored_rows
from ..training.models import TrainedAgent


def compare(
    study: str,
    world: World,
    before: TrainedAgent,
    after: TrainedAgent,
    objects: Sequence[str],
    config: TeachConfig,
    out: Path,
) -> dict[str, Any]:
    """Writes `out/results.json`, whose rows have the `cell` before or after."""
    examiner = HouseExaminer(House(world))
    trials, plan = examiner.trials(objects, config.evaluation), config.evaluation
    # A taught object has the same name whatever its shape, so the scores of each shape go apart.
    ending = f"-{fingerprint(after.added_kinds)}" if after.added_kinds else ""
    baselines = stored_rows(out / f"scores-baselines{ending}", examiner.baseline_rows, trials, plan)
    rows = [
        normalized({"study": study, "cell": cell, "environment": HOUSE, **row}, baselines)
        for cell, model in (("before", before), ("after", after))
        for row in stored_rows(out / f"scores-{cell}{ending}", partial(examiner.agent_rows, model), trials, plan, model)
    ]
    results = {"rows": rows, "config": to_json(config), **provenance()}
    hosts.on_leader(lambda: write_document(out / RESULTS, results))
    return results
