"""Configs, training, evaluation, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..agents.config import AgentLossConfig, NetworkConfig, OptimizerConfig
from .config.schema import AgentConfig, DemonstrationConfig, Runtime

if TYPE_CHECKING:
    from .adapting.cloning import collect_demonstrations, train_agent
    from .scoring.acting import load_agent

__all__ = [
    "AgentConfig",
    "AgentLossConfig",
    "DemonstrationConfig",
    "NetworkConfig",
    "OptimizerConfig",
    "Runtime",
    "collect_demonstrations",
    "load_agent",
    "train_agent",
]

# On demand, so that `innerspeech --help` does not wait for JAX.
_MODULES = {
    "load_agent": ".scoring.acting",
    "collect_demonstrations": ".adapting.cloning",
    "train_agent": ".adapting.cloning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
