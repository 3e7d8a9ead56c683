"""Types of numeric settings, each of which carries the values that it allows."""

from typing import Annotated

from annotated_types import Ge, Gt, Interval

Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]
Seed = Annotated[int, Interval(ge=0, le=2**31 - 1)]
Share = Annotated[float, Interval(ge=0, le=1)]
Amount = Annotated[float, Ge(0)]
Positive = Annotated[float, Gt(0)]
Temperature = Annotated[float, Ge(1e-3)]
