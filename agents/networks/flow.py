"""Chunks of continuous actions by flow matching: their scaling, and the network that denoises them."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from .layers import Dense

BLOCKS, TIME_FEATURES, EULER_STEPS = 3, 8, 6
LINEAR_RANGE = 30  # in deviations. Values beyond it are compressed, so that a glitch cannot swamp the loss.

Matrix = tuple[tuple[float, ...], ...]


class Chunking(NamedTuple):
    """Between the continuous fields of actions, `[frame, step, field]`, and what is learned, `[frame, number]`."""

    fields: tuple[int, ...]  # their places among all the fields of an action
    gains: Matrix  # [field, number of the state]
    mean: Matrix  # [field, step]
    deviation: Matrix  # zero for a number that never changed
    ranges: Matrix  # [field, 2]: the lowest and highest value that was demonstrated

    def _centre(self, state: jax.Array | None) -> jax.Array:
        mean = jnp.array(self.mean).T[None]
        if state is None or not np.any(self.gains):
            return mean
        return mean + (state[:, None] * np.array(self.gains, np.float32)).sum(axis=-1)[:, None]

    def encode(self, actions: jax.Array, state: jax.Array | None) -> jax.Array:
        deviation = np.array(self.deviation, np.float32).T
        scaled = (actions - self._centre(state)) / np.where(deviation > 0, LINEAR_RANGE * deviation, np.inf)
        return LINEAR_RANGE * jnp.arcsinh(scaled).reshape(len(actions), -1)

    def decode(self, numbers: jax.Array, state: jax.Array | None) -> jax.Array:
        """It never goes beyond what the demonstrations did."""
        scaled = LINEAR_RANGE * jnp.sinh(numbers / LINEAR_RANGE).reshape(len(numbers), -1, len(self.fields))
        return (self._centre(state) + scaled * np.array(self.deviation, np.float32).T).clip(
            *np.array(self.ranges, np.float32).T
        )


class Denoiser(nn.Module):
    """Predicts the clean chunk from a noisy one. It takes several draws for each frame, since vision costs more."""

    @nn.compact
    def __call__(self, context: jax.Array, noisy: jax.Array, time: jax.Array) -> jax.Array:
        """`context` is `[frame, width]`, `noisy` is `[frame, draw, number]`, and `time` is `[frame, draw]`."""
        width, time = context.shape[-1], time[..., None]
        inputs = jnp.concatenate([noisy * time, jnp.cos(jnp.pi * time * jnp.arange(TIME_FEATURES))], axis=-1)
        shift, *scales = jnp.split(Dense((1 + BLOCKS) * width)(context)[:, None], 1 + BLOCKS, axis=-1)
        x = shift + Dense(width)(inputs.astype(context.dtype))
        for scale in scales:
            x += Dense(width)(nn.gelu(Dense(width)(nn.LayerNorm()(x) * (1 + 0.3 * scale))))
        return Dense(noisy.shape[-1], kernel_init=nn.initializers.zeros)(x).astype(jnp.float32)

    def sample(self, context: jax.Array, noise: jax.Array) -> jax.Array:
        """Carries `noise`, `[frame, number]`, along the flow."""

        def step(denoiser: Denoiser, x: jax.Array, done: jax.Array) -> tuple[jax.Array, None]:
            clean = denoiser(context, x, jnp.full((len(x), 1), done / EULER_STEPS))
            return x + (clean - x) / (EULER_STEPS - done), None

        scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
        return scan(self, noise[:, None], jnp.arange(EULER_STEPS))[0][:, 0]
