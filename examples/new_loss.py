"""New auxiliary losses for the agent. Each gets a weight, and a curve in metrics.jsonl, like any other."""

import json
import tempfile
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from innerspeech.envs import World
from innerspeech.experiments import (
    AgentBatch,
    AgentConfig,
    DemonstrationConfig,
    OptimizerConfig,
    Percept,
    collect_demonstrations,
    train_agent,
)


def attention_entropy(agent: Any, percept: Percept, batch: AgentBatch, key: jax.Array) -> jax.Array:
    """Asks the instruction's words to point at few cells. `percept.focus` is `[frame, slot, cell]`."""
    return jax.scipy.special.entr(percept.focus + 1e-6).sum(axis=-1).mean()


def mean_color(agent: Any, percept: Percept, batch: AgentBatch, key: jax.Array) -> jax.Array:
    """Asks the agent to keep the frame's colour in mind. The layer is the loss's own, and is trained with the agent."""
    return ((nn.Dense(3)(percept.thought) - batch.image.mean(axis=(1, 2)) / 255) ** 2).mean()


with tempfile.TemporaryDirectory() as scratch:
    demonstrations, agent = Path(scratch, "demonstrations"), Path(scratch, "agent")
    collect_demonstrations(World(), demonstrations, DemonstrationConfig(episodes=100))
    config = AgentConfig(optimizer=OptimizerConfig(updates=75), lanes=8)
    losses = {"entropy": (0.1, attention_entropy), "color": (1.0, mean_color)}
    train_agent(demonstrations, agent, config, extra_losses=losses)
    for row in map(json.loads, (agent / "metrics.jsonl").read_text().splitlines()):
        print(f"update {row['step']}:", *(f"{name} {row[name]:.3f}" for name in (*losses, "movement")))
