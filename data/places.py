"""Where output may go."""

import glob
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


def local_folder(folder: str | Path) -> Path:
    """Refuses an address such as gs://bucket, which `Path` would take for a folder named `gs:`."""
    if re.match(r"[A-Za-z][\w+.-]+:/", Path(folder).as_posix()):
        raise InputError(
            f"{Path(folder).parts[0]}// is remote storage, and output needs a file system with locks. "
            "Mount the bucket, as with gcsfuse, or write to a local folder and copy that."
        )
    return Path(folder)


@contextmanager
def plain_path(folder: Path) -> Iterator[Path]:
    """A way to `folder` without `..`, brackets or stars, for Orbax, which takes a path for a pattern."""
    folder = folder.resolve()
    if glob.escape(str(folder)) == str(folder):
        yield folder
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as links:
        (link := Path(links, "folder")).symlink_to(folder)
        yield link
