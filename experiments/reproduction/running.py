"""Runs an experiment from the first demonstration to the report."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...data.files import write_document, write_text
from ..config.schema import Experiment, Runtime
from ..config.settings import to_json
from ..runtime import hosts
from ..runtime.progress import clock, say
from ..runtime.provenance import hardware, provenance
from ..runtime.workspace import STAGE_FILE, Workspace, locked
from ..scoring.rows import normalized
from .pipeline import Pipeline
from .plan import steps_of
from .report import run_report

RESULTS, REPORT = "results.json", "report.html"
TIMING, LAST_STAGE = "timing.json", "report"


def _run_steps(pipeline: Pipeline, note: Callable[[str, float], None]) -> None:
    steps = steps_of(pipeline)
    seconds = spent = 0.0
    for index, (name, _, cost, work) in enumerate(steps):
        left = sum(step.cost for step in steps[index:])
        estimate = f", about {clock(left * seconds / spent)} left in all" if spent else ""
        say(f"[{index + 1}/{len(steps)}] {name}{estimate}")
        started = time.monotonic()
        work()
        note(name, took := time.monotonic() - started)
        if took > 15:  # a step that was reused says nothing of this machine's speed
            seconds, spent = seconds + took, spent + cost


def result_rows(pipeline: Pipeline, study: str) -> dict[str, list[dict[str, Any]]]:
    baselines, marks = pipeline.baselines(), {"study": study, "environment": pipeline.config.environment}
    scores, count = [pipeline.scores(condition) for condition in pipeline.conditions], len(pipeline.trials)
    return {
        "rows": [normalized(marks | row, baselines) for rows in scores for row in rows[:count]],
        "swaps": [marks | row for rows in scores for row in rows[count:]],
        "baselines": baselines,
    }


def reproduce(config: Experiment, out: Path, runtime: Runtime = Runtime()) -> dict[str, Any]:
    """Writes `results.json` and `report.html` in `out`, reusing the stages that are finished there."""
    pipeline = Pipeline(config, Workspace(out), runtime)
    pipeline.check()
    with locked(out):
        seconds: dict[str, float] = {}
        is_fresh = not hosts.on_any(any(out.glob(f"*/{STAGE_FILE}")))

        def note(stage: str, took: float) -> None:
            seconds[stage] = took
            if is_fresh:
                hosts.on_leader(
                    lambda: write_document(
                        out / TIMING, {"preset": config.preset, "seconds": seconds, "hardware": hardware()}
                    )
                )

        _run_steps(pipeline, note)
        started = time.monotonic()
        results = {
            **result_rows(pipeline, "reproduce"),
            "captioner": pipeline.captioner_quality() if pipeline.needs_captioner else None,
            "audit": pipeline.audit,
            "config": to_json(config),
            **provenance(),
        }
        hosts.on_leader(lambda: write_document(out / RESULTS, results))
        say("Drawing the report")
        page = run_report(pipeline, results)
        hosts.on_leader(lambda: write_text(out / REPORT, page))
        note(LAST_STAGE, time.monotonic() - started)
    return results
