"""95% intervals of scores."""

from collections.abc import Sequence

import numpy as np
import scipy.stats


def wilson_interval(successes: int, episodes: int) -> list[float]:
    """The score interval of a rate."""
    return [
        round(float(bound), 4) for bound in scipy.stats.binomtest(successes, episodes).proportion_ci(method="wilson")
    ]


def mean_interval(rewards: Sequence[float]) -> list[float]:
    """Wilson's where every reward is 0 or 1, and otherwise Student's."""
    if set(rewards) <= {0, 1}:
        return wilson_interval(round(sum(rewards)), len(rewards))
    mean = float(np.mean(rewards))
    return [mean - student_half_width(rewards), mean + student_half_width(rewards)]


def student_half_width(values: Sequence[float]) -> float:
    """Of the interval of their mean. One value gives zero."""
    return float(scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)) if len(values) > 1 else 0.0
