"""Muon for the kernels, which learns in far fewer updates here, and Adam for all else."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from .config import OptimizerConfig

# Embeddings and biases have much further to travel than kernels do.
ADAM_SPEED_UP = 4
RESTART_PEAK = 0.6


def _kernel_axes(params: Any) -> Any:
    def axes(path: Any, array: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
        is_kernel = path[-1].key == "kernel" and array.ndim > 1 and min(array.shape[-2:]) > 1
        return optax.contrib.MuonDimensionNumbers(tuple(range(array.ndim - 1)), -1) if is_kernel else None

    return jax.tree.map_with_path(axes, params)


class Schedule(NamedTuple):
    """Plain numbers, which a compiled update takes as arguments. So another value needs no new program."""

    start: Any
    stop: Any
    warmup: Any
    decay: Any
    peak: Any
    weight_decay: Any
    max_gradient_norm: Any


def schedule_of(config: OptimizerConfig, span: range | None = None) -> Schedule:
    """The learning rate warms up and decays within `span`, by default all updates."""
    span = span or range(config.updates)
    warmup = max(1, len(span) // 30)
    decay = max(1, (len(span) - warmup) * 2 // 3)
    peak = config.learning_rate * (RESTART_PEAK if span.start else 1)
    rates = map(float, (peak, config.weight_decay, config.max_gradient_norm))
    return Schedule(span.start, span.stop, warmup, decay, *rates)


def make_optimizer(plan: Schedule) -> optax.GradientTransformation:
    """Its state suits any schedule."""

    def rate(step: Any) -> jax.Array:
        rising, falling = (step - plan.start + 1) / plan.warmup, (plan.stop - step) / plan.decay
        return plan.peak * jnp.clip(jnp.minimum(rising, falling), 0, 1)

    muon = optax.contrib.muon(
        rate,
        ns_steps=4,
        weight_decay=plan.weight_decay,
        adam_b2=0.99,
        adam_learning_rate=lambda step: ADAM_SPEED_UP * rate(step),
        muon_weight_dimension_numbers=_kernel_axes,
        consistent_rms=0.2,
    )
    return optax.chain(optax.clip_by_global_norm(plan.max_gradient_norm), muon)
