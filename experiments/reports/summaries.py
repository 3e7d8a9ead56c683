"""Rows of several seeds, summed up as a mean and an interval."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..scoring.intervals import student_half_width, wilson_interval

Row = Mapping[str, Any]
POOLED = ("reward", "normalized", "demonstrator_reward", "chance_reward")


class Summary(NamedTuple):
    cell: str
    task: str
    object: str
    seeds: dict[int, float]  # the reward of each
    mean: float
    interval: tuple[float, float]
    normalized: float | None
    failures: dict[str, float] | None  # as shares of the episodes, if it is known which failed
    is_rate: bool  # the reward is the share of episodes that did not fail

    def failed(self, name: str) -> float | None:
        return None if self.failures is None else self.failures.get(name, 0.0)


def seeds_interval(rewards: Sequence[float], episodes: int) -> tuple[float, float]:
    """The wider of Student's 95% interval over the seeds and Wilson's over the episodes.

    All seeds play the same episodes, so more seeds do not narrow the second.
    """
    mean = float(np.mean(rewards))
    low, high = wilson_interval(round(mean * episodes), episodes)
    half = student_half_width(rewards)
    return min(low, max(0.0, mean - half)), max(high, min(1.0, mean + half))


def _are_judged(group: Sequence[Row]) -> bool:
    return all(row["failures"] is not None for row in group)


def _is_rate(group: Sequence[Row]) -> bool:
    return _are_judged(group) and all(
        abs(row["reward"] + sum(row["failures"].values()) / row["episodes"] - 1) < 1e-9 for row in group
    )


def _interval(group: Sequence[Row]) -> tuple[float, float]:
    rewards = [row["reward"] for row in group]
    if _is_rate(group):
        return seeds_interval(rewards, group[0]["episodes"])
    # Rewards that are not rates: the wider of the interval over the seeds and the widest over a seed's episodes.
    half = max(student_half_width(rewards), *((row["interval"][1] - row["interval"][0]) / 2 for row in group))
    return float(np.mean(rewards)) - half, float(np.mean(rewards)) + half


def grouped(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def cell_of(row: Row) -> str:
    return row.get("cell", row["condition"])


def is_held_out(row: Row) -> bool:
    return row["object"] in (row.get("held_out") or "").split(", ")


def failure_names(rows: Sequence[Row]) -> list[str]:
    """Timeouts come last."""
    return sorted({name for row in rows for name in row["failures"] or ()}, key=lambda name: (name == "timeout", name))


def pooled(rows: Sequence[Row]) -> list[Row]:
    """For each run and task, one row over its held-out words and one over its known ones. Other rewards than rates
    have no interval that pooling can recover, so with any of those the rows stay as they are."""
    if not _is_rate(rows):
        return list(rows)
    groups = grouped(rows, lambda row: (cell_of(row), row["seed"], row["task"], is_held_out(row)))
    merged: list[Row] = []
    for (*_, held_out), group in groups.items():
        words = "held-out words" if held_out else "known words"
        episodes = [row["episodes"] for row in group]
        shares = {name: [row[name] for row in group] for name in POOLED}
        means = {
            name: None if None in own else float(np.average(own, weights=episodes)) for name, own in shares.items()
        }
        failures = sum((Counter(row["failures"]) for row in group), Counter[str]())
        merged.append({**group[0], **means, "object": words, "episodes": sum(episodes), "failures": failures})
    return merged


def summarize(rows: Sequence[Row]) -> list[Summary]:
    groups = grouped(rows, lambda row: (cell_of(row), row["task"], row["object"]))
    summaries = []
    for (cell, task, word), group in groups.items():
        rewards, shares = [row["reward"] for row in group], [row["normalized"] for row in group]
        failures = {
            name: float(np.mean([(row["failures"] or {}).get(name, 0) / row["episodes"] for row in group]))
            for name in failure_names(group)
        }
        summaries.append(
            Summary(
                cell,
                task,
                word,
                seeds={row["seed"]: row["reward"] for row in group},
                mean=float(np.mean(rewards)),
                interval=_interval(group),
                normalized=None if None in shares else float(np.mean(shares)),
                failures=failures if _are_judged(group) else None,
                is_rate=_is_rate(group),
            )
        )
    return summaries
