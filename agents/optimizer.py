"""Muon for the kernels, which learns in far fewer updates here, and Adam for all else."""

import math
from collections import defaultdict
from typing import Any

import jax
import jax.numpy as jnp
import optax

from .config import OptimizerConfig

# Embeddings and biases have much further to travel than kernels do.
ADAM_SPEED_UP = 4
RESTART_PEAK = 0.6
UPDATE_RMS = 0.2


def _wide(kernel: jax.Array) -> jax.Array:
    matrix = kernel.reshape(-1, kernel.shape[-1])
    return matrix.T if len(matrix) > kernel.shape[-1] else matrix


def orthogonalized(kernels: Any, group_width: int) -> Any:
    """Muon's step, on stacks of kernels whose shorter sides differ by less than `group_width`.

    The zeros that pad a stack change nothing. An accelerator is far faster at a few stacks than at many small matrices.
    """
    axes = optax.contrib.MuonDimensionNumbers(1, 2)
    muon = optax.contrib.scale_by_muon(ns_steps=4, beta=0.0, nesterov=False, weight_dimension_numbers=axes)
    leaves, structure = jax.tree.flatten(kernels)
    groups: dict[int, dict[int, jax.Array]] = defaultdict(dict)
    for index, matrix in enumerate(map(_wide, leaves)):
        groups[-(-len(matrix) // group_width) if group_width else index][index] = matrix
    for group in groups.values():
        rows, columns = (max(matrix.shape[axis] for matrix in group.values()) for axis in (0, 1))
        stack = jnp.stack([jnp.pad(m, ((0, rows - m.shape[0]), (0, columns - m.shape[1]))) for m in group.values()])
        for padded, (index, matrix) in zip(muon.update(stack, muon.init(stack))[0], group.items(), strict=True):
            (rows, columns), shape = matrix.shape, leaves[index].shape
            change = padded[:rows, :columns] * UPDATE_RMS * math.sqrt(columns)
            leaves[index] = (change if columns == shape[-1] else change.T).reshape(shape)
    return jax.tree.unflatten(structure, leaves)


def _labels(params: Any) -> Any:
    def label(path: Any, array: jax.Array) -> str:
        return "muon" if path[-1].key == "kernel" and min(array.shape[-2:]) > 1 else "adam"

    return jax.tree.map_with_path(label, params)


def make_optimizer(config: OptimizerConfig, span: range | None = None) -> optax.GradientTransformation:
    """The learning rate warms up and decays within `span`, by default all updates. Its state suits any span."""
    span = span or range(config.updates)
    warmup = max(1, len(span) // 30)
    decay = max(1, (len(span) - warmup) * 2 // 3)
    peak = config.learning_rate * (RESTART_PEAK if span.start else 1)

    def schedule(step: Any) -> jax.Array:
        return peak * jnp.clip(jnp.minimum((step - span.start + 1) / warmup, (span.stop - step) / decay), 0, 1)

    group_width = 0 if jax.default_backend() == "cpu" else 32  # on a CPU, padding costs more than it saves
    orthogonalize = optax.stateless(lambda kernels, _: orthogonalized(kernels, group_width))
    parts = {
        "muon": optax.chain(
            optax.trace(0.95, nesterov=True), orthogonalize, optax.add_decayed_weights(config.weight_decay)
        ),
        "adam": optax.chain(optax.scale_by_adam(b2=0.99, nesterov=True), optax.scale(ADAM_SPEED_UP)),
    }
    return optax.chain(
        optax.clip_by_global_norm(config.max_gradient_norm),
        optax.partition(parts, _labels),
        optax.scale_by_learning_rate(schedule),
    )
