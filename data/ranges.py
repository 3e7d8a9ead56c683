"""Types of numeric settings, each of which carries the values that it allows."""

import math
from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    excludes_low: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high and math.isfinite(value) and not (self.excludes_low and value == self.low)

    def __str__(self) -> str:
        if self.excludes_low:
            return f"above {self.low}" + ("" if self.high == math.inf else f" and at most {self.high}")
        return f"at least {self.low}" if self.high == math.inf else f"between {self.low} and {self.high}"


SEEDS = Range(0, 2**31 - 1)

Count = Annotated[int, Range(1)]
Whole = Annotated[int, Range(0)]
Seed = Annotated[int, SEEDS]
Share = Annotated[float, Range(0, 1)]
Amount = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, excludes_low=True)]
Temperature = Annotated[float, Range(1e-3)]
