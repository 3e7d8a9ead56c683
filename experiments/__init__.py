"""Configs, training, evaluation, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..agents.config import ActingConfig, AgentLossConfig, NetworkConfig, OptimizerConfig
from .config.schema import AgentConfig, DemonstrationConfig, Experiment, Runtime, VisionStart

if TYPE_CHECKING:
    from ..agents.networks.agent import Percept
    from ..data.batches import AgentBatch
    from .adapting.cloning import collect_demonstrations, train_agent
    from .datasets.domains import preset
    from .explaining.explanation import explain
    from .reproduction.running import reproduce
    from .scoring.actor import load_agent
    from .scoring.episodes import evaluate

__all__ = [
    "ActingConfig",
    "AgentBatch",
    "AgentConfig",
    "AgentLossConfig",
    "DemonstrationConfig",
    "Experiment",
    "NetworkConfig",
    "OptimizerConfig",
    "Percept",
    "Runtime",
    "VisionStart",
    "collect_demonstrations",
    "evaluate",
    "explain",
    "load_agent",
    "preset",
    "reproduce",
    "train_agent",
]

# On demand, so that `innerspeech --help` does not wait for JAX.
_MODULES = {
    "AgentBatch": "..data.batches",
    "Percept": "..agents.networks.agent",
    "collect_demonstrations": ".adapting.cloning",
    "evaluate": ".scoring.episodes",
    "explain": ".explaining.explanation",
    "load_agent": ".scoring.actor",
    "preset": ".datasets.domains",
    "reproduce": ".reproduction.running",
    "train_agent": ".adapting.cloning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
