"""Self-attention over padded sequences, by cuDNN's fused kernel where that can do it."""

import jax
import jax.numpy as jnp

AMPERE = 8  # the first compute capability with the kernel
MAX_HEAD_WIDTH = 128
MULTIPLE = 8  # which a head's width must be, and which a length is padded to: training refuses an odd one


def _has_fused_kernel() -> bool:
    """JAX calls AMD's cards `gpu` too, and only the version tells them apart."""
    device = jax.local_devices()[0]
    return "cuda" in device.client.platform_version and float(device.compute_capability) >= AMPERE


def attend(query: jax.Array, key: jax.Array, value: jax.Array, lengths: jax.Array) -> jax.Array:
    """`[sequence, token, head, width]`, of which the first `lengths` tokens count. The others come back as zeros.

    `query` may stop short of the last tokens.
    """
    _, tokens, _, width = query.shape
    fused = query.dtype == jnp.bfloat16 and width % MULTIPLE == 0 and width <= MAX_HEAD_WIDTH and _has_fused_kernel()

    def padded(part: jax.Array) -> jax.Array:
        return jnp.pad(part, ((0, 0), (0, -part.shape[1] % MULTIPLE if fused else 0), (0, 0), (0, 0)))

    attended = jax.nn.dot_product_attention(
        *map(padded, (query, key, value)),
        query_seq_lengths=jnp.minimum(lengths, tokens),
        key_value_seq_lengths=lengths,
        implementation="cudnn" if fused else "xla",
    )[:, :tokens]
    # cuDNN does not promise what it leaves beyond a sequence's end, and a NaN there would reach the weights.
    return (
        jnp.where(jnp.arange(tokens)[:, None, None] < lengths[:, None, None, None], attended, 0) if fused else attended
    )
