"""Carries out studies. Any number of workers share one folder of stages, and each takes the next run that is free."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock

from ...agents.config import RETIRED
from ...data.errors import InputError
from ...data.files import SETTINGS_FORMAT, read_document, well_formed, write_document
from ..config.checks import CODE, own_code
from ..config.schema import Cluster, Experiment, Runtime
from ..config.settings import fingerprint, flatten, from_json, to_json
from ..config.stored import STAGE_FILE, read_settings
from ..reproduction.begun import RESULTS
from ..reproduction.pipeline import Pipeline
from ..reproduction.running import result_rows
from ..runtime import compilation_cache, hosts
from ..runtime.progress import say
from ..runtime.workspace import Workspace, locked
from .grids import Study
from .workers import is_out_of_time, submit

POLL_SECONDS = 2


@dataclass(frozen=True)
class Sweep:
    studies: Sequence[Study]
    out: Path
    runtime: Runtime = Runtime()

    @cached_property
    def _names(self) -> dict[Experiment, str]:
        """Each distinct run, under the first name that a study gives it.

        Only runs of one seed share stages, so they go together, and an interruption leaves little to build twice.
        """
        names: dict[Experiment, str] = {}
        for study in self.studies:
            for cell, config in study.runs:
                names.setdefault(config, f"{study.name}: {cell}, seed {config.seed}")
        return dict(sorted(names.items(), key=lambda run: run[0].seed))

    def _pipeline(self, config: Experiment) -> Pipeline:
        config = replace(config, conditions=config.conditions or ("bc+cm",))
        return Pipeline(config, Workspace(self.out / "stages", shared=True), self.runtime)

    def _path(self, config: Experiment, ending: str, code: dict[str, Any] | None = None) -> Path:
        """`code` is what `own_code` gave when the run was made, and by default what it gives now."""
        identity = {"config": config} | (own_code(vars(config)) if code is None else code)
        return self.out / "stages/runs" / f"run-{fingerprint(identity)}{ending}"

    def _recalled(self) -> dict[Path, dict[str, Any]]:
        """The runs that the folder's results list, as `_carry_out` stored them. They outlive a deleted `stages`."""
        records = {}
        for path in sorted(self.out.glob(f"*/{RESULTS}")):
            results = read_settings(path)
            with well_formed(path):
                for record in results.get("runs", ()):
                    name = {key: record.pop(key) for key in ("cell", "seed")}
                    own = {key: [r for r in results[key] if name.items() <= r.items()] for key in ("rows", "swaps")}
                    config, code = from_json(Experiment, record.pop("config")), record.get(CODE)
                    records[self._path(config, ".json", {CODE: code} if code else {})] = own | record
        return records

    def check(self) -> None:
        for path in filter(Path.exists, (self.out / study.name / RESULTS for study in self.studies)):
            with well_formed(path):
                networks = [run["config"]["agent"]["network"]["fusion"] for run in read_settings(path).get("runs", ())]
            if any(name.startswith(RETIRED) for name in networks):
                raise InputError(
                    f"{path} holds results of networks that are now retired, and new runs would replace them. "
                    "`innerspeech report` still draws them. Use another --out."
                )
        for config, name in self._names.items():
            try:
                self._pipeline(config).check()
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def listing(self) -> list[dict[str, Any]]:
        """Each run, and whether it is done."""
        done = {*self._recalled(), *self.out.glob("stages/runs/*.json")}
        return [
            {"study": study.name, "cell": cell, "seed": config.seed, "done": self._path(config, ".json") in done}
            for study in self.studies
            for cell, config in study.runs
        ]

    def _record(self, config: Experiment) -> dict[str, Any]:
        pipeline = self._pipeline(config)
        record: dict[str, Any] = {"rows": [], "swaps": [], "agent": None}
        folder = pipeline.stages["captioner"].folder
        if config.conditions:
            pipeline.scores(pipeline.conditions[0])  # first, since other workers may see to what is shared
            folder = pipeline.agent_stage(pipeline.conditions[0]).folder
            record = result_rows(pipeline, "") | {"agent": str(folder.relative_to(self.out))}
        record["captioner"] = (
            pipeline.captioner_quality() if pipeline.needs_captioner or not config.conditions else None
        )
        record |= read_settings(folder / STAGE_FILE) | own_code(vars(config))
        return {name: value for name, value in record.items() if name not in ("settings", "inputs", "baselines")}

    def _carry_out(self, config: Experiment) -> None:
        try:
            write_document(self._path(config, ".json"), self._record(config))
        except OSError:  # a full disk would fail every other run too
            raise
        except Exception as error:
            if is_out_of_time(error):
                raise
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            write_document(self._path(config, ".failed"), {"error": cause})
            say(f"Failed: {cause}")

    def work(self, after_each: Callable[[], object] = lambda: None) -> None:
        """Carries out every run that is not finished, failed or in another worker's hands."""
        hosts.start()
        for number, (config, name) in enumerate(self._names.items(), 1):
            try:
                claim = filelock.FileLock(self._path(config, ".lock")).acquire(blocking=False)
            except filelock.Timeout:
                continue
            with claim:
                if not any(self._path(config, ending).exists() for ending in (".json", ".failed")):
                    say(f"[{number}/{len(self._names)}] {name}")
                    self._carry_out(config)
                    after_each()
                    compilation_cache.unload()

    def results(self, study: Study) -> dict[str, Any]:
        """Of the runs that have ended so far."""
        results: dict[str, Any] = {key: [] for key in ("rows", "swaps", "runs", "failed", "unfinished")}
        for cell, config in study.runs:
            name = {"cell": cell, "seed": config.seed}
            if (path := self._path(config, ".json")).exists():
                record = read_document(path, "rows", "swaps", "commit", "command")
                marks = {"study": study.name, "cell": cell, "commit": record["commit"], "command": record["command"]}
                marks |= {axis: value for axis, value in flatten(to_json(config)) if axis in study.axes}
                for key in ("rows", "swaps"):
                    results[key] += [row | marks for row in record.pop(key)]
                results["runs"].append(name | record | {"config": to_json(config)})
            elif (path := self._path(config, ".failed")).exists():
                results["failed"].append(name | read_document(path, "error"))
            else:
                results["unfinished"].append(name)
        if study.claims:
            results["claims"] = [{"text": text, "cells": list(cells)} for text, cells in study.claims]
        return {"study": study.name, "description": study.description, "axes": list(study.axes), **results}

    def _write_results(self) -> None:
        """Rows of runs that the study no longer lists stay in `stages`, and come back if it lists them again."""
        for study in self.studies:
            write_document(self.out / study.name / RESULTS, {"format": SETTINGS_FORMAT, **self.results(study)})

    def _spread(self, cluster: Cluster) -> None:
        jobs = submit(replace(self, out=self.out.absolute()).work, cluster, self.out / "stages/logs")
        say(f"{len(jobs)} workers have started. Their logs are in {self.out / 'stages/logs'}.")
        ended = 0
        try:
            while not all(job.done() for job in jobs):
                time.sleep(POLL_SECONDS)
                if (now := sum(self._path(config, ".json").exists() for config in self._names)) > ended:
                    say(f"{(ended := now)} of {len(self._names)} runs are finished.")
                    self._write_results()
        finally:
            for job in jobs:
                if not job.done():
                    job.cancel(check=False)

    def run(self, cluster: Cluster = Cluster()) -> list[dict[str, Any]]:
        """Returns each study's results, which it also stores as the runs end. Runs that failed before are retried."""
        with locked(self.out):
            (self.out / "stages/runs").mkdir(parents=True, exist_ok=True)
            for path, record in self._recalled().items():
                if not path.exists():
                    write_document(path, record)
            for config in self._names:
                self._path(config, ".failed").unlink(missing_ok=True)
            if cluster.executor:
                self._spread(cluster)
            else:
                self.work(self._write_results)
            self._write_results()
        return [self.results(study) for study in self.studies]
