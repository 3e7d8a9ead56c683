"""Rates, with compilation apart from the steady state, and counts of the host's waits."""

import time
from collections.abc import Callable
from unittest import mock

import jax


def timed(work: Callable[[], int], seconds: float) -> tuple[float, float]:
    """`work` returns how much it did. Returns the first call's extra seconds, and the steady rate."""
    started = time.perf_counter()
    first = work()
    warm, done = time.perf_counter(), 0
    while not done or time.perf_counter() - warm < seconds:
        done += work()
    rate = done / (time.perf_counter() - warm)
    return max(0.0, warm - started - first / rate), rate


def host_waits(work: Callable[[], object]) -> int:
    """How often `work` fetches a result. The accelerator tests check that nothing is fetched in another way."""
    with mock.patch.object(jax, "device_get", wraps=jax.device_get) as fetch:
        work()
    return fetch.call_count
