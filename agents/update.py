"""The one update step: any objective's named losses, their weights, and the optimiser."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from .config import OptimizerConfig

Params = Any
Metrics = dict[str, jax.Array]

# Embeddings and biases have much further to travel than kernels do.
ADAM_SPEED_UP = 4
RESTART_PEAK = 0.6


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
    return jax.tree.map(lambda array: array.astype(dtype), params)


def make_optimizer(config: OptimizerConfig, span: range | None = None) -> optax.GradientTransformation:
    """Muon for the kernels, which learns in far fewer updates here, and Adam for all else.

    The learning rate warms up and decays within `span`, by default all updates. Its state suits any span.
    """
    span = span or range(config.updates)
    warmup = max(1, len(span) // 30)
    decay = max(1, (len(span) - warmup) * 2 // 3)
    peak = config.learning_rate * (RESTART_PEAK if span.start else 1)

    def schedule(step: Any) -> jax.Array:
        return peak * jnp.clip(jnp.minimum((step - span.start + 1) / warmup, (span.stop - step) / decay), 0, 1)

    def matrices(params: Params) -> Any:
        def axes(path: Any, array: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
            is_matrix = path[-1].key == "kernel" and min(array.shape[-2:]) > 1
            return optax.contrib.MuonDimensionNumbers(tuple(range(array.ndim - 1)), -1) if is_matrix else None

        return jax.tree.map_with_path(axes, params)

    return optax.chain(
        optax.clip_by_global_norm(config.max_gradient_norm),
        optax.contrib.muon(
            schedule,
            ns_steps=4,
            weight_decay=config.weight_decay,
            adam_b2=0.99,
            adam_learning_rate=lambda step: ADAM_SPEED_UP * schedule(step),
            consistent_rms=0.2,
            muon_weight_dimension_numbers=matrices,
        ),
    )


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
    params = optax.apply_updates(state.params, changes)
    metrics["gradient_norm"] = optax.tree.norm(grads)
    return TrainState(params, optimizer_state, carry, state.key, state.step + 1), metrics
