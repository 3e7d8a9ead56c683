"""The agent's recurrent core."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from .layers import Dense

Memory = tuple[jax.Array, ...]  # the LSTM's cell and output, `[lane, width]`, or nothing if there is none


class Lstm(nn.Module):
    width: int
    longest_memory: int = 0

    @nn.compact
    def __call__(self, memory: Memory, inputs: jax.Array, first: jax.Array) -> tuple[Memory, jax.Array]:
        """An LSTM over `[lane, time, ...]`, which forgets everything at the `first` step of an episode."""
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.width, 4 * self.width))

        def step(memory: Memory, inputs: tuple[jax.Array, jax.Array]) -> tuple[Memory, jax.Array]:
            projected, first = inputs
            cell, output = (jnp.where(first[:, None], 0, part) for part in memory)
            write, keep, read, new = jnp.split(projected + output @ kernel, 4, axis=-1)
            cell = nn.sigmoid(keep) * cell + nn.sigmoid(write) * jnp.tanh(new)
            output = nn.sigmoid(read) * jnp.tanh(cell)
            return (cell, output), output

        projected = Dense(4 * self.width)(inputs).swapaxes(0, 1)
        if self.longest_memory:
            # A unit that keeps and writes with these odds averages its input over that many steps.
            log_odds = np.linspace(-2 * np.log(self.longest_memory), np.log(self.longest_memory), self.width).clip(0)
            projected += np.concatenate([-log_odds, log_odds, np.zeros(2 * self.width)]).astype(projected.dtype)
        memory = jax.tree.map(lambda part: part.astype(projected.dtype), memory)  # at `init`, weights are float32
        memory, outputs = jax.lax.scan(step, memory, (projected, first.T))
        return memory, outputs.swapaxes(0, 1)
