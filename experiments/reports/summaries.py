"""Rows of several seeds, summed up as a mean and an interval."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from ..scoring.intervals import wilson_interval

Row = Mapping[str, Any]


class Summary(NamedTuple):
    cell: str
    task: str
    object: str
    seeds: dict[int, float]  # the reward of each
    mean: float
    interval: tuple[float, float]
    normalized: float | None
    failures: dict[str, float]  # as shares of the episodes


def seeds_interval(rewards: Sequence[float], episodes: int) -> tuple[float, float]:
    """The wider of Student's 95% interval over the seeds and Wilson's over the episodes.

    All seeds play the same episodes, so more seeds do not narrow the second.
    """
    mean = float(np.mean(rewards))
    low, high = wilson_interval(round(mean * episodes), episodes)
    if len(rewards) > 1:
        half = float(scipy.stats.t.ppf(0.975, len(rewards) - 1) * np.std(rewards, ddof=1) / math.sqrt(len(rewards)))
        low, high = min(low, max(0.0, mean - half)), max(high, min(1.0, mean + half))
    return low, high


def cell_of(row: Row) -> str:
    return row.get("cell", row["condition"])


def summarize(rows: Sequence[Row]) -> list[Summary]:
    groups = defaultdict(list)
    for row in rows:
        groups[cell_of(row), row["task"], row["object"]].append(row)
    summaries = []
    for key, group in groups.items():
        rewards, shares = [row["reward"] for row in group], [row["normalized"] for row in group]
        failures = {
            name: float(np.mean([row["failures"][name] / row["episodes"] for row in group]))
            for name in group[0]["failures"]
        }
        summaries.append(
            Summary(
                *key,
                seeds={row["seed"]: row["reward"] for row in group},
                mean=float(np.mean(rewards)),
                interval=seeds_interval(rewards, group[0]["episodes"]),
                normalized=None if None in shares else float(np.mean(shares)),
                failures=failures,
            )
        )
    return summaries
