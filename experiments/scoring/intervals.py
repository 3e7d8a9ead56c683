"""95% intervals of scores."""

from collections.abc import Sequence

import numpy as np
import scipy.special

Z = scipy.special.ndtri(0.975)  # scipy.stats would take a second to import


def wilson_interval(successes: int, episodes: int) -> list[float]:
    """The score interval of a rate."""
    half = Z * np.sqrt(successes * (episodes - successes) / episodes + Z**2 / 4)
    return [abs(round(float((successes + Z**2 / 2 + side * half) / (episodes + Z**2)), 4)) for side in (-1, 1)]


def mean_interval(rewards: Sequence[float]) -> list[float]:
    """Wilson's where every reward is 0 or 1, and otherwise Student's."""
    if set(rewards) <= {0, 1}:
        return wilson_interval(round(sum(rewards)), len(rewards))
    mean = float(np.mean(rewards))
    return [mean - student_half_width(rewards), mean + student_half_width(rewards)]


def student_half_width(values: Sequence[float]) -> float:
    """Of the interval of their mean. One value gives zero."""
    count = len(values)
    return float(scipy.special.stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / count**0.5) if count > 1 else 0.0
