"""The one update step: any objective's named losses, their weights, and the optimiser."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from .config import PRETRAINED

Params = Any
Metrics = dict[str, jax.Array]


class Objective(NamedTuple):
    """What a learner minimises.

    `losses(params, carry, batch, key)` returns scalar losses by name, and the carry for the next update:
    whatever outlives a batch without being trained, such as a recurrent state.
    """

    losses: Callable[[Params, Any, Any, jax.Array], tuple[Metrics, Any]]
    weights: Mapping[str, float]


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState
    carry: Any
    key: jax.Array  # as raw data
    step: jax.Array  # which is also the position in the data


def cast(params: Params, dtype: str) -> Params:
    """A pretrained encoder keeps the precision in which its features were stored."""
    kept = jax.tree_util.DictKey(PRETRAINED)
    return jax.tree.map_with_path(lambda path, array: array if kept in path else array.astype(dtype), params)


def initial_state(params: Params, carry: Any, optimizer: optax.GradientTransformation, key: jax.Array) -> TrainState:
    return TrainState(params, optimizer.init(params), carry, jax.random.key_data(key), jnp.int32(0))


def gradients(objective: Objective, state: TrainState, batch: Any) -> tuple[Params, Metrics, Any]:
    """Returns the gradient of the weighted sum, every loss with that `total`, and the new carry."""

    def total(params: Params) -> tuple[jax.Array, tuple[Metrics, Any]]:
        key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
        losses, carry = objective.losses(params, state.carry, batch, key)
        if losses.keys() != objective.weights.keys():
            raise ValueError(f"The losses are {sorted(losses)}, but the weights {sorted(objective.weights)}.")
        value = jnp.stack([objective.weights[name] * loss for name, loss in losses.items()]).sum()
        return value, ({**losses, "total": value}, carry)

    grads, (metrics, carry) = jax.grad(total, has_aux=True)(state.params)
    return grads, metrics, carry


def update(
    objective: Objective, optimizer: optax.GradientTransformation, state: TrainState, batch: Any
) -> tuple[TrainState, Metrics]:
    grads, metrics, carry = gradients(objective, state, batch)
    changes, optimizer_state = optimizer.update(grads, state.optimizer, state.params)
    # Or weight decay would shrink a part that `stop_gradient` is meant to freeze.
    changes = jax.tree.map(lambda change, grad: jnp.where(grad.any(), change, 0), changes, grads)
    params = optax.apply_updates(state.params, changes)
    metrics["gradient_norm"] = optax.tree.norm(grads)
    return TrainState(params, optimizer_state, carry, state.key, state.step + 1), metrics
