"""Learning to name a thing from a few examples of it."""

import chex
import jax
import jax.numpy as jnp

from .likelihood import log_softmax


def unit(vectors: jax.Array) -> jax.Array:
    return vectors * jax.lax.rsqrt((vectors**2).sum(axis=-1, keepdims=True) + 1e-12)


def prototype_loss(looks: jax.Array, shots: int, scale: jax.Array, nameless: jax.Array) -> jax.Array:
    """Cross-entropy of naming each view of each kind by its cosine to prototypes (Snell et al., 2017).

    `looks` is `[kind, view, feature]`, of unit length. A view meets prototypes made of the `shots` views after it, so
    never of itself. One more choice, no name, has the cosine `nameless`: it is the right one when the view's own
    kind is left out. Returns the mean of the losses with and without that kind, a scalar.
    """
    chex.assert_rank(looks, 3)
    chex.assert_scalar_in(shots, 1, looks.shape[1] - 1)
    prototypes = unit(jnp.stack([jnp.roll(looks, -1 - shot, axis=1) for shot in range(shots)]).sum(axis=0))
    cosines = jnp.einsum("kvf,pvf->vkp", looks, prototypes)
    logits = scale * jnp.concatenate([cosines, jnp.full_like(cosines[..., :1], nameless)], axis=-1)
    is_own = jnp.eye(len(looks), len(looks) + 1, dtype=bool)
    named = jnp.diagonal(log_softmax(logits), axis1=1, axis2=2)
    unnamed = log_softmax(jnp.where(is_own, -jnp.inf, logits))[..., -1]
    return -(named.mean() + unnamed.mean()) / 2
