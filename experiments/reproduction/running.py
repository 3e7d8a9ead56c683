"""Runs an experiment from the first demonstration to the report."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...data.errors import InputError
from ...data.files import SETTINGS_FORMAT, write_document, write_text
from ...data.places import local_folder
from ..config.checks import check_settings
from ..config.schema import Experiment, Runtime
from ..config.settings import to_json
from ..runtime import hosts
from ..runtime.overlap import side_by_side
from ..runtime.progress import say
from ..runtime.provenance import hardware, provenance
from ..runtime.workspace import Workspace, locked
from ..scoring.rows import normalized
from ..scoring.scores import overlapped
from .begun import RESULTS, has_begun, store_config
from .pipeline import Pipeline
from .report import run_report

REPORT, TIMING = "report.html", "timing.json"

Step = tuple[str, Callable[[], object]]


def _run_steps(pipeline: Pipeline, note: Callable[[str, float], None]) -> None:
    """An agent without inner speech needs no captioner, so it is trained beside that."""

    def in_turn(steps: Sequence[Step]) -> None:
        for name, work in steps:
            started = time.monotonic()
            work()
            note(name, time.monotonic() - started)

    data: list[Step] = [
        ("demonstrations", lambda: pipeline.demonstrations),
        ("captions", lambda: pipeline.source.audited),
    ]
    speaking: list[Step] = [("captioner", pipeline.captioner_quality)] if pipeline.needs_captioner else []
    silent: list[Step] = []
    for condition in pipeline.conditions:
        # An environment that is stepped from Python may not be safe to use in two threads.
        steps = speaking if condition.has_inner_speech or not pipeline.examiner.is_compiled else silent
        steps.append((f"training {condition.name}", partial(pipeline.agent, condition)))
        steps.append((f"evaluating {condition.name}", partial(pipeline.scores, condition)))
    baselines: list[Step] = [("baselines", pipeline.baselines)]
    overlapped(pipeline.examiner, partial(in_turn, data), partial(in_turn, baselines))
    side_by_side(partial(in_turn, speaking), partial(in_turn, silent))


def result_rows(pipeline: Pipeline, study: str) -> dict[str, list[dict[str, Any]]]:
    baselines, marks = pipeline.baselines(), {"study": study, "environment": pipeline.config.environment}
    scores, count = [pipeline.scores(condition) for condition in pipeline.conditions], len(pipeline.trials)
    return {
        "rows": [normalized(marks | row, baselines) for rows in scores for row in rows[:count]],
        "swaps": [marks | row for rows in scores for row in rows[count:]],
        "baselines": baselines,
    }


def reproduce(config: Experiment, out: str | Path, runtime: Runtime = Runtime()) -> dict[str, Any]:
    """Writes `results.json` and `report.html` in `out`, reusing the stages that are finished there."""
    if not isinstance(config, Experiment):
        raise InputError(f"config must be an Experiment, such as preset('quick') gives, and is {config!r}.")
    check_settings(runtime, "runtime")
    hosts.start(runtime)
    out = local_folder(out)
    pipeline = Pipeline(config, Workspace(out), runtime)
    pipeline.check()
    with locked(out):
        started, seconds, writing = time.monotonic(), {}, threading.Lock()
        is_fresh = not hosts.on_any(has_begun(out))
        hosts.on_leader(lambda: store_config(out, config))

        def note(stage: str, took: float, **more: float) -> None:
            with writing:
                seconds[stage] = took
                timing = {"preset": config.preset, "seconds": seconds, "hardware": hardware(), **more}
                if is_fresh:
                    hosts.on_leader(lambda: write_document(out / TIMING, timing))

        _run_steps(pipeline, note)
        reporting = time.monotonic()
        results = {
            "format": SETTINGS_FORMAT,
            **result_rows(pipeline, "reproduce"),
            "captioner": pipeline.captioner_quality() if pipeline.needs_captioner else None,
            "audit": pipeline.source.audited.report,
            "config": to_json(config),
            **provenance(),
        }
        hosts.on_leader(lambda: write_document(out / RESULTS, results))
        say("Drawing the report")
        page = run_report(pipeline, results)
        hosts.on_leader(lambda: write_text(out / REPORT, page))
        note("report", time.monotonic() - reporting, total_seconds=time.monotonic() - started)
    return results
