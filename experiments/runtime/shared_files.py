"""Waits for files that another host wrote. For up to a minute, NFS may deny a new file or serve an old one."""

import os
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ...data.errors import InputError

PATIENCE_SECONDS, PAUSE_SECONDS = 120.0, 0.2
MARKED_BYTES = 2**16


def _mark(path: Path) -> str | None:
    """Tells one content from another, without reading all of a large file."""
    try:
        with path.open("rb") as file:
            return f"{zlib.crc32(file.read(MARKED_BYTES))} {os.fstat(file.fileno()).st_size}"
    except OSError:
        return None


def marks_of(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): mark for path in paths if (mark := _mark(path))}


def await_files(marks: Mapping[str, str]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    for name, mark in marks.items():
        while _mark(path := Path(name)) != mark:
            if time.monotonic() > deadline:
                raise InputError(
                    f"This host does not see {path}, which another wrote. All must share the output folder."
                )
            time.sleep(PAUSE_SECONDS)
            for folder in reversed(path.parents):  # opening a folder makes NFS check what it remembers of it
                with suppress(OSError):
                    os.scandir(folder).close()
