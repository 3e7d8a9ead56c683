"""The command that explains a run."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from .options import Flag, prints_aside, show


@dataclass(frozen=True)
class Explain:
    """Say why each word did or did not transfer: name the weakest of captions, inner speech, grounding and policy."""

    run_folder: tyro.conf.Positional[Path]
    """The --out of `reproduce` or of training on a dataset."""
    words: tuple[str, ...] = ()
    """By default, the run's held-out and known words."""
    env: str | None = None
    """Also play episodes about each word in this Gymnasium environment, as ID or module:ID."""
    json: Flag = False
    """Print the figures of every link as JSON."""

    def run(self) -> None:
        from ..explaining.explanation import PAGE, explain, in_lines

        with prints_aside():
            found = explain(self.run_folder, self.words, self.env)
        show(found, self.json, "\n".join([*found["unknown"], *in_lines(found), f"Pictures: {self.run_folder / PAGE}"]))
