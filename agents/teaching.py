"""Fits the embedding of one new word to photos of its object. The rest of the agent stays frozen."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

ROOM = 16  # for taught words, added at a time, so that learning one seldom needs a new compilation
STEPS, LEARNING_RATE = 120, 0.15
MARGIN = 1.0  # by which a logit should lie above the threshold on the object, and below it elsewhere
FIRST_LOGIT, LEVEL_PACE = -6.0, 4.0  # of every cell, and how much faster that common level is learned
RIDGE, DECAY = 0.01, 0.06
FAMILIAR_WEIGHT, BESIDE_WEIGHT = 100.0, 0.3
NOVELTY_WEIGHT = 5.0
LEAST_SHARE = 0.5  # of a camera in a photo's loss. Another camera may show the object better, or be alone in showing it


class Examples(NamedTuple):
    """Views of the photos, as keys, with what is known of where the object is."""

    keys: Any  # [view, cell, width]
    within: Any  # [view, camera, cell]: the object is in one of these cells, if there are any
    beside: Any  # [view, cell]: it is not in these


def _novelty(keys: jax.Array, familiar: jax.Array) -> jax.Array:
    """The log of each cell's squared distance from the nearest familiar one."""

    def of_view(own: jax.Array) -> jax.Array:
        return ((familiar**2).sum(axis=-1) - 2 * own @ familiar.T).min(axis=-1) + (own**2).sum(axis=-1)

    return jnp.log(jax.lax.map(of_view, keys).clip(1e-3))


def fit_word(examples: Examples, familiar: jax.Array, threshold: jax.Array) -> jax.Array:
    """An embedding e for which e · key is above `threshold` on the object, and below it on the `familiar` keys.

    Which cell shows the object is a latent variable, as in multiple-instance learning. The first guess is the cell
    that is least like any familiar one, and the word's own fit then takes over. Without that guess, a word tends to
    settle on something that every photo has, such as the gripper.
    """
    # Keys have no bias term, so the direction in which they are all alike stands in for one. The others are whitened.
    mean, level = familiar.mean(axis=0), jnp.linalg.lstsq(familiar, jnp.ones(len(familiar)))[0]
    variances, axes = jnp.linalg.eigh(jnp.cov(familiar.T))
    whitening = axes / jnp.sqrt(variances.clip(0) + RIDGE * variances.mean() + 1e-12)
    whitening -= jnp.outer(level, mean @ whitening)
    novelty, shown = _novelty(examples.keys @ whitening, familiar @ whitening), examples.within.any(axis=-1)

    def embedding(params: jax.Array) -> jax.Array:
        return whitening @ params[1:] + level * (threshold + FIRST_LOGIT + LEVEL_PACE * params[0])

    def loss(params: jax.Array, progress: jax.Array) -> jax.Array:
        logits, others = (keys @ embedding(params) - threshold for keys in (examples.keys, familiar))
        guess = jax.lax.stop_gradient(logits) * jnp.minimum(3 * progress, 1) + NOVELTY_WEIGHT * (1 - progress) * novelty
        found = (jax.nn.softmax(guess[:, None], where=examples.within) * logits[:, None]).sum(axis=-1)
        shares = jnp.maximum(jax.nn.softmax(jax.lax.stop_gradient(found), where=shown), LEAST_SHARE) * shown
        missed = 2 * (shares * jax.nn.softplus(MARGIN - found)).sum() / shares.sum()
        stray = BESIDE_WEIGHT * (jax.nn.softplus(logits + MARGIN) * examples.beside).sum(axis=-1).mean()
        mistaken = FAMILIAR_WEIGHT * jax.nn.softplus(others + MARGIN).mean()
        return missed + stray + mistaken + DECAY * (params[1:] ** 2).sum()

    optimizer = optax.adam(optax.linear_schedule(LEARNING_RATE, 0, STEPS), b2=0.9)

    def step(index: jax.Array, state: tuple[jax.Array, optax.OptState]) -> tuple[jax.Array, optax.OptState]:
        change, moments = optimizer.update(jax.grad(loss)(state[0], index / STEPS), state[1])
        return state[0] + change, moments

    first = jnp.zeros(1 + len(mean))
    return embedding(jax.lax.fori_loop(0, STEPS, step, (first, optimizer.init(first)))[0])
