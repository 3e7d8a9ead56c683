"""Users' own classes and functions: found by name, and run only if this user has named or allowed them."""

import hashlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import InputError
from .fingerprints import find_module


def name_of(cls: type) -> str:
    """One that a script defines is `__main__:Name`, which only that script can resolve."""
    if "<locals>" in cls.__qualname__:
        raise InputError(f"{cls.__name__} is defined inside a function, so a saved model could not find it again.")
    return f"{cls.__module__}:{cls.__qualname__}"


def file_of(name: str) -> Path | None:
    """Where `resolve` would import it from. Nothing is run."""
    spec = find_module(name.partition(":")[0])
    return Path(spec.origin).resolve() if spec and spec.origin and spec.has_location else None


def _permit(name: str) -> Path:
    """It lies with the user, since anything in a model's folder may have come from whoever sent that."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "innerspeech/allowed" / hashlib.sha256(ascii((name, str(file_of(name)))).encode()).hexdigest()


def allow(name: str) -> None:
    if not (permit := _permit(name)).exists():
        permit.parent.mkdir(parents=True, exist_ok=True)
        permit.write_text(f"{name}\n", encoding="utf-8")


def check_allowed(name: str, folder: Path) -> None:
    """Comes before `resolve` wherever a name was read from a stored file, and not given by the user."""
    module = name.partition(":")[0]
    if module in sys.modules or _permit(name).exists():
        return
    if not (file := file_of(name)):
        raise InputError(
            f"{folder} names {name}, which cannot be imported. Install its package or put its folder on PYTHONPATH."
        )
    raise InputError(
        f"{folder} names the code {name}, which you have not trained with here. Opening it would run {file}. "
        f"If you trust that, allow it with `innerspeech vouch {folder}`."
    )


def resolve(name: str, what: str, built_in: Sequence[str] = ()) -> Any:
    """Imports `package.module:Name`. `what` and `built_in` are for the message."""
    if not isinstance(name, str) or ":" not in name:
        raise InputError(f"{what} cannot be {name!r}: give {', '.join(built_in)}, or your own as package.module:Name.")
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        way_on = "Write it as package.module:Name, and install its package or put its folder on PYTHONPATH"
        if name.startswith("__main__:"):
            way_on = "A script defined it, so open this from that script, or define it in this one too"
        raise InputError(f"{what} is {name}, which cannot be imported: {error}. {way_on}.") from None
    with suppress(OSError):  # a read-only home must not stop a training
        allow(name)
    return found
