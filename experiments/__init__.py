"""Configs, training, evaluation, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..agents.config import ActingConfig, AgentLossConfig, NetworkConfig, OptimizerConfig
from .config.schema import AgentConfig, DemonstrationConfig, Runtime

if TYPE_CHECKING:
    from ..agents.networks.agent import Percept
    from ..data.batches import AgentBatch
    from .adapting.cloning import collect_demonstrations, train_agent
    from .scoring.actor import load_agent
    from .scoring.episodes import evaluate

__all__ = [
    "ActingConfig",
    "AgentBatch",
    "AgentConfig",
    "AgentLossConfig",
    "DemonstrationConfig",
    "NetworkConfig",
    "OptimizerConfig",
    "Percept",
    "Runtime",
    "collect_demonstrations",
    "evaluate",
    "load_agent",
    "train_agent",
]

# On demand, so that `innerspeech --help` does not wait for JAX.
_MODULES = {
    "AgentBatch": "..data.batches",
    "Percept": "..agents.networks.agent",
    "collect_demonstrations": ".adapting.cloning",
    "evaluate": ".scoring.episodes",
    "load_agent": ".scoring.actor",
    "train_agent": ".adapting.cloning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
