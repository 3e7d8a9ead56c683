"""Learning curves, as JSON Lines and, if asked, for TensorBoard."""

import json
from pathlib import Path
from typing import Any

from ...data.errors import InputError, require
from ...data.files import FORMAT, write_text

FILE = "metrics.jsonl"


def read_curves(folder: Path) -> list[dict[str, Any]]:
    """One row for each dispatch. A last line that a crash left unfinished is not one."""
    path, rows = folder / FILE, []
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
            rows.append(row | {"step": int(row["step"])})
        except (ValueError, KeyError, TypeError):
            if line.strip() and number < len(lines):
                raise InputError(f"{path}:{number}: this is not a row of a curve. Delete that line.") from None
    return rows


class CurveLog:
    """Opens the log as it stood at `step`, since later rows are about to be computed again."""

    def __init__(self, folder: Path, step: int, writes: bool, tensorboard: bool = False) -> None:
        self._path, self._board = folder / FILE if writes else None, None
        if self._path:
            kept = [row for row in read_curves(folder) if row["step"] <= step]
            write_text(self._path, "".join(json.dumps(row) + "\n" for row in kept))
        if self._path and tensorboard:
            writer = require("tensorboardX", extra="tensorboard").SummaryWriter
            self._board = writer(str(folder / "tensorboard"), purge_step=step + 1)

    def append(self, step: int, metrics: dict[str, float]) -> None:
        if self._path:
            with self._path.open("a") as file:
                file.write(json.dumps({"format": FORMAT, "step": step, **metrics}) + "\n")
        if self._board:
            for name, value in metrics.items():
                self._board.add_scalar(name, value, step)

    def close(self) -> None:
        if self._board:
            self._board.close()
