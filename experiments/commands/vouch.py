"""The command by which a user vouches for stored work."""

from dataclasses import dataclass
from pathlib import Path

import tyro


@dataclass(frozen=True)
class Vouch:
    """Keep stages or models although your code has changed, and allow the code that they name to run."""

    folders: tyro.conf.Positional[tuple[Path, ...]]
    """Each is a stage or a model that your edit cannot have changed, or a run or a model from someone you trust."""

    def run(self) -> None:
        from ..runtime.vouching import vouch

        for folder in self.folders:
            names = vouch(folder)
            print(f"Vouched for {folder}{', which runs ' if names else ''}{' and '.join(names)}.")
