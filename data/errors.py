"""The one exception for faults that the user can put right."""

import importlib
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
