"""The random keys of episodes."""

import jax

from ..data.errors import InputError

TRAINING, VALIDATION, EVALUATION, PRACTICE, PEOPLE, LESSONS = range(6)


def episode_key(stream: int | jax.Array, seed: int | jax.Array, episode: int | jax.Array) -> jax.Array:
    """The streams are separate, so that no choice of seeds makes training and evaluation share an episode."""
    return jax.random.fold_in(jax.random.fold_in(jax.random.fold_in(jax.random.key(0), stream), seed), episode)


def policy_key(seed: int | jax.Array, episode: int | jax.Array) -> jax.Array:
    """The key from which a policy draws in an evaluation episode."""
    return jax.random.fold_in(episode_key(EVALUATION, seed, episode), 100)


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"A seed must lie between 0 and {2**31 - 1}, not {seed}.")
