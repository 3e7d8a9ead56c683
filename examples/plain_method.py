"""The paper's method in one file, on the world of own_environment.py. Of this package, it uses only the losses.

1. A captioner learns from a few captioned frames, and from frames alone.
2. It is frozen, and describes every frame of the demonstrations. That is the inner speech.
3. An agent clones the demonstrations, with a caption loss and a caption-matching loss on that speech.
4. It is asked for two shapes that no demonstration asked for.

A caption here is one word, the name of any shape in view, and so is an instruction.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from own_environment import PLACES, WORDS, deal, draw

from innerspeech import losses

HELD_OUT, FRAMES, CAPTIONS, BATCH, SAMPLES, UPDATES = ("ring", "dot"), 2000, 300, 32, 4, 600
KNOWN = [word for word in WORDS if word not in HELD_OUT]
Loss = Callable[[Any, jax.Array], jax.Array]


def episodes(rng: np.random.Generator, words: list[str], count: int) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The frames, their scenes (the shape at each place, and then the one that is asked for), and the right places."""
    scenes, places = zip(*(deal(rng, rng.choice(words)) for _ in range(count)), strict=True)
    return jnp.array([*map(draw, scenes)]) / 255, jnp.array(scenes), jnp.array(places)


class Fit(nn.Module):
    """How well each word fits each place of a frame: `[frame, place, word]`."""

    @nn.compact
    def __call__(self, frames: jax.Array) -> jax.Array:
        cells = nn.relu(nn.Conv(32, (8, 8), strides=8)(frames)).reshape(len(frames), PLACES, -1)
        return nn.Embed(len(WORDS), 16).attend(nn.Dense(16)(cells))


class Captioner(nn.Module):
    @nn.compact
    def __call__(self, frames: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array, losses.VmpoDuals]:
        """The logits of q(y|x) and of p(y), the classifier's score of each word for each frame, and V-MPO's duals."""
        encoder, classifier = (nn.logsumexp(Fit()(frames), axis=1) for _ in range(2))
        prior = self.param("prior", nn.initializers.zeros, (len(WORDS),))
        return encoder, prior, classifier, losses.VmpoDuals(*self.param("duals", nn.initializers.ones, (2,)))


class Agent(nn.Module):
    @nn.compact
    def __call__(self, frames: jax.Array, instructions: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The logits of its action, and how surely it sees each word. Both go through one word embedding."""
        fit = Fit()(frames)
        pointed_at = nn.softmax(fit[jnp.arange(len(frames)), :, instructions])
        return nn.Dense(PLACES, kernel_init=nn.initializers.zeros)(pointed_at), nn.logsumexp(fit, axis=1)


def as_text(logits: jax.Array, words: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The losses take sequences, so each of `words` becomes one of length 1, with its logits and a mask."""
    logits = jnp.broadcast_to(logits, (*words.shape, len(WORDS)))
    return logits[..., None, :], words[..., None], jnp.ones((*words.shape, 1), bool)


def train(params: Any, loss: Loss) -> Any:
    optimizer = optax.adam(0.01)

    def update(state: tuple[Any, Any], key: jax.Array) -> tuple[tuple[Any, Any], None]:
        changes, moments = optimizer.update(jax.grad(loss)(state[0], key), state[1])
        return (optax.apply_updates(state[0], changes), moments), None

    return jax.lax.scan(update, (params, optimizer.init(params)), jax.random.split(jax.random.key(0), UPDATES))[0][0]


def train_captioner(frames: jax.Array, captions: jax.Array) -> Any:
    """`captions` are of the first frames."""

    def paired(params: Any, key: jax.Array) -> jax.Array:
        rows = jax.random.choice(key, len(captions), (BATCH,))
        encoder, prior, classifier, _ = Captioner().apply(params, frames[rows])
        words = captions[rows]
        likelihood = losses.contrastive_log_likelihood(classifier.T[words]).mean()  # eq. 9
        return sum(losses.token_cross_entropy(*as_text(logits, words)) for logits in (encoder, prior)) - likelihood

    def semi_supervised(params: Any, key: jax.Array) -> jax.Array:
        paired_key, rows_key, sample_key = jax.random.split(key, 3)
        unlabelled = frames[jax.random.choice(rows_key, len(frames), (BATCH,))]
        encoder, _, _, duals = Captioner().apply(params, unlabelled)
        old, prior, classifier, _ = Captioner().apply(sampler, unlabelled)
        words = jax.random.categorical(sample_key, old[:, None], shape=(BATCH, SAMPLES))
        new_text, old_text, prior_text = (as_text(each, words) for each in (encoder[:, None], old[:, None], prior))
        fit = losses.contrastive_log_likelihood(classifier.T[words.T]).T
        reward = losses.caption_reward(fit, losses.sequence_log_prob(*old_text), losses.sequence_log_prob(*prior_text))
        kl = losses.sequence_kl(old_text[0], new_text[0], new_text[2])
        return paired(params, paired_key) + losses.vmpo_loss(losses.sequence_log_prob(*new_text), reward, kl, duals)

    sampler = train(Captioner().init(jax.random.key(1), frames[:1]), paired)
    return train(sampler, semi_supervised)


def train_agent(frames: jax.Array, instructions: jax.Array, actions: jax.Array, speech: jax.Array | None) -> Any:
    def loss(params: Any, key: jax.Array) -> jax.Array:
        rows = jax.random.choice(key, len(frames), (BATCH,))
        policy, seen = Agent().apply(params, frames[rows], instructions[rows])
        cloning = losses.cloning_loss([policy], actions[rows, None], jnp.ones(BATCH, bool))
        if speech is None:
            return cloning
        words = speech[rows]
        candidates = jnp.stack([jnp.roll(words, shift) for shift in range(4)], axis=1)  # a frame's own comes first
        usable = (candidates != words[:, None]).at[:, 0].set(True)
        matching = losses.matching_loss(jnp.take_along_axis(seen, candidates, axis=1), usable)
        return cloning + losses.token_cross_entropy(*as_text(seen, words)) + matching

    return train(Agent().init(jax.random.key(2), frames[:1], instructions[:1]), loss)


def main() -> dict[str, dict[str, float]]:
    rng = np.random.default_rng(0)
    frames, scenes, actions = episodes(rng, KNOWN, FRAMES)
    captions = scenes[np.arange(CAPTIONS), rng.integers(PLACES, size=CAPTIONS)]  # synthetic: any shape in view

    logits, *_ = Captioner().apply(train_captioner(frames, captions), frames)
    inner_speech = jax.random.categorical(jax.random.key(3), logits)

    scores: dict[str, dict[str, float]] = {}
    for condition, speech in (("bc", None), ("bc+cm", inner_speech)):
        params, scores[condition] = train_agent(frames, scenes[:, -1], actions, speech), {}
        for word in WORDS:
            seen, asked, places = episodes(rng, [word], 200)
            policy, _ = Agent().apply(params, seen, asked[:, -1])
            scores[condition][word] = float((policy.argmax(axis=-1) == places).mean())
    return scores


if __name__ == "__main__":
    print(f"Held out: {' and '.join(HELD_OUT)}. Chance is {1 / PLACES:.2f}.")
    for condition, by_word in main().items():
        print(f"{condition:<6}", *(f"{word} {score:.2f}" for word, score in by_word.items()), sep="  ")
