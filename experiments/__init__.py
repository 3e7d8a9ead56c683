"""Configs, training, evaluation, reports and the command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .acting import load_agent

__all__ = ["load_agent"]


def __getattr__(name: str) -> Any:
    # On demand, so that `innerspeech --help` does not wait for JAX.
    if name == "load_agent":
        from .acting import load_agent

        return load_agent
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
