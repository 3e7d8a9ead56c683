"""Starts a study's workers through submitit, on this machine or under Slurm."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...data.errors import InputError, require
from ..config.schema import Cluster

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
MAX_REQUEUES = 100


@dataclass(frozen=True)
class _Worker:
    work: Callable[[], object]
    arguments: list[str]
    gpus: str | None
    gpu_share: float | None = None

    def __call__(self) -> None:
        """Restores what submitit replaces in a worker: the command, which results record, and this machine's GPUs."""
        sys.argv = self.arguments
        if os.environ.get("SUBMITIT_EXECUTOR") == "local":
            os.environ.pop(VISIBLE_GPUS, None)
            os.environ.update({} if self.gpus is None else {VISIBLE_GPUS: self.gpus})
        if self.gpu_share and not any(name.endswith("CLIENT_MEM_FRACTION") for name in os.environ):
            os.environ["XLA_CLIENT_MEM_FRACTION"] = f"{self.gpu_share:.3f}"
        self.work()

    def checkpoint(self) -> Any:
        """submitit calls this at the time limit, and queues what it returns. The work resumes by itself."""
        return require("submitit", extra="slurm").helpers.DelayedSubmission(self)


def is_out_of_time(error: Exception) -> bool:
    """How submitit ends a worker that it will not queue again. The run under way has not failed."""
    return type(error).__module__.startswith("submitit.")


@contextmanager
def _on_own_cores(worker: int, workers: int) -> Iterator[None]:
    """A process started in here keeps to its share of the cores. Small networks use a few cores better than many."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[worker::workers] if workers <= len(cores) else cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def submit(work: Callable[[], None], cluster: Cluster, logs: Path) -> list[Any]:
    submitit = require("submitit", extra="slurm")
    try:
        executor = submitit.AutoExecutor(logs, cluster=cluster.executor, slurm_max_num_timeout=MAX_REQUEUES)
    except RuntimeError:
        raise InputError("Slurm's commands are not on this machine. Try --cluster.executor local.") from None
    executor.update_parameters(name="innerspeech", timeout_min=cluster.minutes, cpus_per_task=cluster.cpus)
    gpu_share = None
    if cluster.executor == "local":
        gpu_share = 0.9 / cluster.workers  # of its memory, by which a worker also decides what frames to keep there
    else:
        asked = {"gpus_per_node": cluster.gpus, "slurm_partition": cluster.partition, "mem_gb": cluster.memory_gb}
        executor.update_parameters(**{name: value for name, value in asked.items() if value})
    jobs = []
    for worker in range(cluster.workers):
        with _on_own_cores(worker, cluster.workers) if cluster.executor == "local" else nullcontext():
            jobs.append(executor.submit(_Worker(work, sys.argv, os.environ.get(VISIBLE_GPUS), gpu_share)))
    return jobs
