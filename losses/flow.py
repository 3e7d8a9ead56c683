"""Flow matching (Lipman et al., 2023) along straight paths from noise, at time 0, to data, at time 1."""

import chex
import jax
import jax.numpy as jnp

LEAST_TIME_LEFT = 0.3  # caps the weight of nearly clean inputs, whose velocity is mostly noise


def flow_interpolant(noise: jax.Array, target: jax.Array, time: jax.Array) -> jax.Array:
    """x_t = (1 − t) ε + t x. `noise` and `target` are `[..., number]`, and `time` is `[...]`."""
    chex.assert_shape(time, noise.shape[:-1])
    return noise + time[..., None] * (target - noise)


def flow_matching_loss(predicted: jax.Array, target: jax.Array, time: jax.Array) -> jax.Array:
    """The mean of (x̂ − x)² / max(1 − t, 0.3)², where x̂ is the clean x as `predicted` from x_t.

    Up to t = 0.7 this is the squared error of the velocity (x̂ − x_t) / (1 − t). Shapes are those of
    `flow_interpolant`. Returns a scalar.
    """
    chex.assert_shape(time, predicted.shape[:-1])
    errors = (jnp.asarray(predicted, jnp.float32) - target) / jnp.maximum(1 - time, LEAST_TIME_LEFT)[..., None]
    return jnp.mean(errors**2)
