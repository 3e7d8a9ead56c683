"""Environments. `make` gives the house through dm_env, `World` its pure functions, and `Domain` takes your own."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..data.errors import require
from . import render, types
from .domain import Demonstration, Domain, Request, Split
from .house.dm_adapter import Environment, make
from .house.invention import generated_kinds
from .house.kinds import built_in_kinds
from .house.tasks import TASKS, Moment, Task
from .house.types import Action
from .house.world import World
from .outcomes import RUNNING, SUCCESS, WRONG_OBJECT, WRONG_WORDS

if TYPE_CHECKING:
    import gymnasium

if find_spec("gymnasium"):
    from .house import gym_adapter  # registers the environments

__all__ = [
    "RUNNING",
    "SUCCESS",
    "TASKS",
    "WRONG_OBJECT",
    "WRONG_WORDS",
    "Action",
    "Demonstration",
    "Domain",
    "Environment",
    "Moment",
    "Request",
    "Task",
    "World",
    "built_in_kinds",
    "generated_kinds",
    "make",
    "make_gymnasium",
    "render",
    "types",
]


def make_gymnasium(
    task: str,
    object: str = "drum",
    seed: int | None = 0,
    *,
    width: int = 64,
    height: int = 48,
    render_mode: str | None = None,
    split: Split = "evaluation",
) -> "gymnasium.Env":
    """As `make`, for Gymnasium. A timeout is a truncation. With `seed=None`, one is drawn."""
    gymnasium = require("gymnasium", extra="gymnasium")
    gym_adapter.check_arguments(task, object, seed, width, height, split)  # Gymnasium would rewrite these messages
    options = {"object": object, "seed": seed, "width": width, "height": height, "render_mode": render_mode}
    return gymnasium.make(gym_adapter.gymnasium_id(task), split=split, **options).unwrapped
