"""Captions that people type, appended to a JSON Lines file that any caption reader takes as it is."""

import json
import os
import threading
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import FORMAT, check_format, write_text


def read_labels(path: Path) -> list[dict[str, Any]]:
    """A last line without its line end was never acknowledged, and counts only if it is whole."""
    lines, labels = path.read_bytes().split(b"\n"), []
    for number, line in enumerate(lines, 1):
        try:
            label = json.loads(line)
            check_format(label["format"], path)
            labels.append(label)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError):
            if line.strip() and not (number == len(lines) and line.startswith(b'{"format"'[: len(line)])):
                raise InputError(f"{path}:{number}: this is not a line that `innerspeech label` wrote.") from None
    return labels


class LabelFile:
    """Safe for many threads of one process."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        path.touch()
        labels = read_labels(path)
        self._stored = {(label.get("submission"), label.get("caption")) for label in labels}
        self.per_image = Counter[str](label.get("image", "") for label in labels)
        self.count = len(labels)
        lines = path.read_bytes().split(b"\n")
        if lines[-1].strip():
            with path.open("ab") as file:
                if len(labels) == sum(bool(line.strip()) for line in lines):
                    file.write(b"\n")
                else:
                    file.truncate(file.tell() - len(lines[-1]))

    def add(self, submission: str, caption: str, details: Mapping[str, Any]) -> None:
        """Returns once the caption is on disk. Sending it again changes nothing."""
        label = {"format": FORMAT, **details, "caption": caption, "submission": submission}
        line = (json.dumps(label, ensure_ascii=False) + "\n").encode()
        with self._lock, self.path.open("ab", buffering=0) as file:
            if (submission, caption) in self._stored:
                return
            end = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise
            self._stored.add((submission, caption))
            self.per_image[details.get("image", "")] += 1
            self.count += 1

    def correct(self, submission: str, caption: str) -> None:
        """Replaces the caption that was last stored for this submission."""
        with self._lock:
            labels = read_labels(self.path)
            if not (own := [label for label in labels if label.get("submission") == submission]):
                raise InputError("That caption is not in this server's file, so it cannot be corrected here.")
            self._stored = self._stored - {(submission, own[-1]["caption"])} | {(submission, caption)}
            own[-1]["caption"] = caption
            write_text(self.path, "".join(json.dumps(label, ensure_ascii=False) + "\n" for label in labels))
