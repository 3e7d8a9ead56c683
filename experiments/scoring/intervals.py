"""95% intervals of scores."""

import math


def wilson_interval(successes: int, episodes: int) -> list[float]:
    """The 95% score interval of a rate."""
    z = 1.959964
    middle = (successes + z**2 / 2) / (episodes + z**2)
    half = z * math.sqrt(successes * (episodes - successes) / episodes + z**2 / 4) / (episodes + z**2)
    return [max(0.0, round(middle - half, 4)), min(1.0, round(middle + half, 4))]
