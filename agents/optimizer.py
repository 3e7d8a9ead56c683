"""Muon for the kernels, which learns in far fewer updates here, and Adam for all else."""

from typing import Any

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


def make_optimizer(config: OptimizerConfig, span: range | None = None) -> optax.GradientTransformation:
    """The learning rate warms up and decays within `span`, by default all updates. Its state suits any span."""
    span = span or range(config.updates)
    warmup = max(1, len(span) // 30)
    decay = max(1, (len(span) - warmup) * 2 // 3)
    peak = config.learning_rate * (RESTART_PEAK if span.start else 1)

    def schedule(step: Any) -> jax.Array:
        return peak * jnp.clip(jnp.minimum((step - span.start + 1) / warmup, (span.stop - step) / decay), 0, 1)

    muon = optax.contrib.muon(
        schedule,
        ns_steps=4,
        weight_decay=config.weight_decay,
        adam_b2=0.99,
        adam_learning_rate=lambda step: ADAM_SPEED_UP * schedule(step),
        muon_weight_dimension_numbers=_kernel_axes,
        consistent_rms=0.2,
    )
    return optax.chain(optax.clip_by_global_norm(config.max_gradient_norm), muon)
