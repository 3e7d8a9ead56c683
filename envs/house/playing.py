"""Batched rollouts in the house."""

from collections.abc import Callable

import jax

from ..rollout import Player, Policy
from .types import State
from .world import TIME_LIMIT, World


def _held(state: State) -> dict[str, jax.Array]:
    return {"held": state.scene.avatar.held}


def house_player(
    world: World,
    policy: Policy,
    begin: Callable[[jax.Array], tuple[State, jax.Array]],
    lanes_per_device: int | None = None,
) -> Player:
    """It records the thing `held` after each step."""
    return Player(world, policy, begin, _held, TIME_LIMIT, lanes_per_device)
