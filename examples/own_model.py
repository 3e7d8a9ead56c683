"""The contrastive likelihood of A.1 and the caption loss, in a Flax model of your own.

The "images" are noisy vectors, and each caption is two words that say which vector it is.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from innerspeech.losses import contrastive_log_likelihood, token_cross_entropy

WORDS, LENGTH, BATCH = 8, 2, 16


class Model(nn.Module):
    @nn.compact
    def __call__(self, images: jax.Array, captions: jax.Array) -> tuple[jax.Array, jax.Array]:
        seen = nn.Dense(32)(images)
        heard = nn.Dense(32)(nn.Embed(WORDS, 16)(captions).reshape(len(captions), -1))
        return heard @ seen.T, nn.DenseGeneral((LENGTH, WORDS))(seen)


def batch(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    word_key, noise_key = jax.random.split(key)
    captions = jax.random.randint(word_key, (BATCH, LENGTH), 0, WORDS)
    images = jax.nn.one_hot(captions, WORDS).reshape(BATCH, -1)
    return images + 0.1 * jax.random.normal(noise_key, images.shape), captions


def loss(params: optax.Params, images: jax.Array, captions: jax.Array) -> jax.Array:
    scores, logits = Model().apply(params, images, captions)  # scores[caption, image]
    mask = jnp.ones(captions.shape, bool)
    return token_cross_entropy(logits, captions, mask) - contrastive_log_likelihood(scores).mean()


@jax.jit
def update(params: optax.Params, state: optax.OptState, step: int) -> tuple[optax.Params, optax.OptState, jax.Array]:
    value, gradients = jax.value_and_grad(loss)(params, *batch(jax.random.key(step)))
    changes, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, changes), state, value


optimizer = optax.adam(0.01)
params = Model().init(jax.random.key(0), *batch(jax.random.key(0)))
state = optimizer.init(params)
for step in range(201):
    params, state, value = update(params, state, step)
    if step % 100 == 0:
        print(f"step {step}: loss {value:.2f}")
