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
    json: Flag = False
    """Print the figures of every link as JSON."""

    def run(self) -> None:
        from ..explaining.explanation import PAGE, explain

        with prints_aside():
            found = explain(self.run_folder, self.words)
        lines = [f"{each['word']} ({each['weakest'] or 'no weak link'}): {each['finding']}" for each in found["words"]]
        show(found, self.json, "\n".join([*lines, *found["unknown"], f"Pictures: {self.run_folder / PAGE}"]))
