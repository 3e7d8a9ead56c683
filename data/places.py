"""Where output may go."""

import re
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
