"""Settings that choose a part of a dataset. Imports nothing heavy, so that `--help` stays quick."""

from dataclasses import dataclass

from .ranges import Count, Whole


@dataclass(frozen=True)
class Selection:
    """Which part of a dataset to take."""

    episodes: tuple[Whole, ...] = ()
    """Only these, by their numbers in the dataset. By default all."""
    image_key: str | None = None
    """Use this camera alone. By default the agent sees through all."""
    text_key: str | None = None
    """Which observation is the instruction, if there are several texts."""
    leave_out: tuple[str, ...] = ()
    """Observations that the agent is to do without."""
    height: Count | None = None
    """Scale higher frames down to this many pixels. By default 96 for LeRobot, and the lowest camera's for Minari."""
