"""Self-attention over padded sequences: XLA's, or in training, if it is asked for, cuDNN's fused kernel."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec

AMPERE = 8  # the first compute capability with the kernel
MULTIPLE = 8  # which a length is padded to: training refuses an odd one
MOST_SEQUENCES = 65_535  # in one call of the kernel


def has_fused_kernel() -> bool:
    """JAX calls AMD's cards `gpu` too, and only the version tells them apart."""
    device = jax.local_devices()[0]
    return "cuda" in device.client.platform_version and float(device.compute_capability) >= AMPERE


def masked_attention(query: jax.Array, key: jax.Array, value: jax.Array, mask: jax.Array) -> jax.Array:
    """Flax's, since that of `jax.nn` names a bfloat16 algorithm which cards before Ampere refuse."""
    return nn.dot_product_attention(query, key, value, mask=mask, force_fp32_for_softmax=True).astype(query.dtype)


def _kernel(query: jax.Array, key: jax.Array, value: jax.Array, lengths: jax.Array) -> jax.Array:
    tokens = query.shape[1]
    padded = (jnp.pad(part, ((0, 0), (0, -part.shape[1] % MULTIPLE), (0, 0), (0, 0))) for part in (query, key, value))
    attended = jax.nn.dot_product_attention(
        *padded, query_seq_lengths=jnp.minimum(lengths, tokens), key_value_seq_lengths=lengths, implementation="cudnn"
    )
    return attended[:, :tokens]


def _fused(*parts: jax.Array) -> jax.Array:
    starts = range(0, len(parts[0]), MOST_SEQUENCES)
    return jnp.concatenate([_kernel(*(part[start : start + MOST_SEQUENCES] for part in parts)) for start in starts])


def attend(query: jax.Array, key: jax.Array, value: jax.Array, lengths: jax.Array, fused: bool = False) -> jax.Array:
    """`[sequence, token, head, width]`, of which the first `lengths` tokens count. The others come back as zeros.

    `query` may stop short of the last tokens. `fused` holds only under a mesh, which the training loop alone sets.
    """
    is_token, mesh = jnp.arange(key.shape[1]) < lengths[:, None], jax.sharding.get_abstract_mesh()
    if fused and not mesh.empty:
        # Each device gets whole sequences with their own lengths. JAX's rule for the kernel may split the two apart.
        split, count = PartitionSpec(mesh.axis_names), len(query)
        rows = jnp.arange(count + -count % mesh.size).clip(max=count - 1)  # so that the devices share them evenly
        parts = (part[rows] if len(rows) > count else part for part in (query, key, value, lengths))
        attended = jax.shard_map(_fused, in_specs=split, out_specs=split, check_vma=False)(*parts)[:count]
    else:
        attended = masked_attention(query, key, value, is_token[:, None, None])
    # cuDNN does not promise what it leaves beyond a sequence's end, and a NaN there would reach the weights.
    return jnp.where(is_token[:, : query.shape[1], None, None], attended, 0)
