"""How many threads are worth starting."""

import os


def cores() -> int:
    """Those that this process may use, which under Slurm or `taskset` are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
