"""The one exception for faults that the user can put right."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits 2."""


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"This needs {module}: install innerspeech's extra `{extra}`, or run `make install`."
        ) from None


@contextmanager
def advise_deleting_if_damaged(path: Path) -> Iterator[None]:
    """Around the reading of something that a command makes again once `path` is gone."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} Delete {path}, and the command that made it will make it again.") from None
