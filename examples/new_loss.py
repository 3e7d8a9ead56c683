"""A new auxiliary loss for the agent. It gets a weight, and a curve in metrics.jsonl, like any other."""

import json
import tempfile
from pathlib import Path
from typing import Any

import jax

from innerspeech.envs import World
from innerspeech.experiments import (
    AgentConfig,
    DemonstrationConfig,
    OptimizerConfig,
    collect_demonstrations,
    train_agent,
)


def attention_entropy(agent: Any, percept: Any, batch: Any, key: jax.Array) -> jax.Array:
    """Asks the instruction's words to point at few cells. `percept.focus` is `[frame, slot, cell]`."""
    return jax.scipy.special.entr(percept.focus + 1e-6).sum(axis=-1).mean()


with tempfile.TemporaryDirectory() as scratch:
    demonstrations, agent = Path(scratch, "demonstrations"), Path(scratch, "agent")
    collect_demonstrations(World(), demonstrations, DemonstrationConfig(episodes=100))
    config = AgentConfig(optimizer=OptimizerConfig(updates=75), lanes=8)
    train_agent(demonstrations, agent, config, extra_losses={"entropy": (0.1, attention_entropy)})
    for row in map(json.loads, (agent / "metrics.jsonl").read_text().splitlines()):
        print(f"update {row['step']}: entropy {row['entropy']:.3f}, movement {row['movement']:.3f}")
