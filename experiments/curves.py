"""Learning curves, as JSON Lines."""

import json
from pathlib import Path
from typing import Any

from ..data.files import FORMAT, write_text

FILE = "metrics.jsonl"


def read_curves(folder: Path) -> list[dict[str, Any]]:
    """One row for each dispatch. A last line that a crash left unfinished is not one."""
    path = folder / FILE
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


class CurveLog:
    """Opens the log as it stood at `step`, since later rows are about to be computed again."""

    def __init__(self, folder: Path, step: int, writes: bool) -> None:
        self._path = folder / FILE if writes else None
        if self._path:
            kept = [row for row in read_curves(folder) if row["step"] <= step]
            write_text(self._path, "".join(json.dumps(row) + "\n" for row in kept))

    def append(self, step: int, metrics: dict[str, float]) -> None:
        if self._path:
            with self._path.open("a") as file:
                file.write(json.dumps({"format": FORMAT, "step": step, **metrics}) + "\n")
