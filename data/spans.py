"""The spans by which states are scaled. They follow the data, since a space may be far wider."""

import numpy as np

OUTLYING = 0.005  # the share of values, at each end, that may be taken for outliers
CROWDING = 4  # they are, if they make the span this many times as wide

Span = tuple[float, float]


def _span(values: np.ndarray) -> Span:
    """From the lowest value to the highest, unless a few outliers would crowd the rest together."""
    low, high = values.min(), values.max()
    bulk = np.quantile(values, (OUTLYING, 1 - OUTLYING), method="nearest")
    if 0 < CROWDING * (bulk[1] - bulk[0]) < high - low:
        low, high = bulk
    return float(low), float(high)


def state_spans(states: np.ndarray) -> tuple[Span, ...]:
    """For each number of `[step, number]`."""
    return tuple(map(_span, states.T))
