"""A new task is its wordings, a rule that ends it, and what the demonstrator does on reaching the object."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp

from innerspeech.envs import RUNNING, SUCCESS, WRONG_OBJECT, Environment, Moment, Task, World
from innerspeech.experiments import DemonstrationConfig, collect_demonstrations


def judge(moment: Moment) -> jax.Array:
    """It ends as soon as anything is in the hand."""
    held = moment.scene.avatar.held
    right = moment.instructed & (held == moment.goal.target)
    return jnp.where(held < 0, RUNNING, jnp.where(right, SUCCESS, WRONG_OBJECT))


hold = Task("hold", ("Hold the {object}.", "Take hold of the {object}."), judge, finish="lift")
world = World(tasks=[hold])  # or [*TASKS, hold], to keep the built-in ones

env = Environment(world, "hold", "duck")
timestep = env.reset()
while not timestep.observation["text"]:
    timestep = env.step({"turn": 1})
print(timestep.observation["text"])

with tempfile.TemporaryDirectory() as folder:
    rate = collect_demonstrations(world, Path(folder), DemonstrationConfig(episodes=50))
print(f"The demonstrator succeeds in {rate:.0%} of its noisy episodes.")
