from dataclasses import replace
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from innerspeech.agents.augment import augment
from innerspeech.agents.captioner_objective import captioner_objective
from innerspeech.agents.config import NetworkConfig, UnpairedConfig
from innerspeech.agents.networks.agent import DESCRIBING, Agent
from innerspeech.agents.networks.captioner import Captioner
from innerspeech.data.batches import CaptionerBatch
from innerspeech.data.vocabulary import END, PAD
from innerspeech.losses import sequence_log_prob

pytestmark = pytest.mark.usefixtures("unoptimised")

TINY = NetworkConfig(vision_width=12, word_width=8, decoder_width=8, fusion_width=8, core_width=8)
KEY = jax.random.key(0)
IMAGES = np.random.default_rng(0).integers(256, size=(4, 12, 16, 3), dtype=np.uint8)
TOKENS = np.array([[3, 4, END], [4, END, PAD], [3, 3, END], [END, PAD, PAD]])


def initial(module):
    return jax.jit(module.init)(KEY, IMAGES[0], TOKENS[0])


@pytest.fixture(scope="module")
def captioner():
    module = Captioner(TINY, 5)
    return module, initial(module)


def test_samples_follow_the_probabilities_that_teacher_forcing_gives(captioner):
    module, variables = captioner
    captions = np.array([[END, PAD], *([a, b] for a in (2, 3, 4) for b in (END, 2, 3, 4))])

    def both(net):
        view = net.look(IMAGES[:1])
        log_q = sequence_log_prob(net.caption_logits(view, captions[None])[0], captions, captions != PAD)
        return jnp.exp(log_q), net.describe(view, KEY[None], (20_000, 2))[0]

    probabilities, samples = jax.jit(partial(module.apply, method=both))(variables)
    frequencies = (np.asarray(samples)[:, None] == captions).all(axis=-1).mean(axis=0)
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)
    assert frequencies.sum() == pytest.approx(1)
    np.testing.assert_allclose(frequencies, probabilities, atol=0.012)


def test_the_unpaired_loss_trains_the_encoder_but_not_what_rewards_it(captioner):
    module, variables = captioner
    objective = captioner_objective(module, UnpairedConfig(prior_weight=1.0), partial(augment, flip=True))
    batch = CaptionerBatch(IMAGES, TOKENS, IMAGES)
    loss = lambda params, sampler: objective.losses(params, sampler, batch, KEY)[0]["unpaired"]  # noqa: E731
    online, sampler = jax.jit(jax.grad(loss, (0, 1)))(variables["params"], variables["params"])
    moved = {name for name, part in online.items() if any(np.any(leaf) for leaf in jax.tree.leaves(part))}
    assert moved == {"vision", "grounder", "decoder", "duals"}
    assert not any(np.any(leaf) for leaf in jax.tree.leaves(sampler))


@pytest.mark.parametrize("fusion", ["transformer", "parsing"])
def test_the_agent_remembers_within_an_episode_only_and_ignores_padding(fusion):
    agent = Agent(replace(TINY, fusion=fusion), 5, (3, 2))
    variables = initial(agent)

    @jax.jit
    def last_thought(images, tokens, first):
        bound = agent.bind(variables)
        return bound.perceive(agent.blank_memory(1), images[None], tokens[None], first[None])[1].thought[-1]

    changed_past, begins = IMAGES[[3, 2, 2, 3]], np.array([True, False, True, False])
    tokens, never = TOKENS[[0, 1, 2, 1]], begins & False
    assert np.abs(last_thought(IMAGES, tokens, never) - last_thought(changed_past, tokens, never)).max() > 1e-4
    chex.assert_trees_all_close(last_thought(IMAGES, tokens, begins), last_thought(changed_past, tokens, begins))
    padded = np.pad(tokens, ((0, 0), (0, 3)))
    np.testing.assert_allclose(last_thought(IMAGES, padded, never), last_thought(IMAGES, tokens, never), atol=1e-5)


@pytest.mark.parametrize("flip", [False, True])
def test_augmentation_mirrors_only_when_allowed(flip):
    ramps = np.broadcast_to(np.arange(32, dtype=np.uint8)[:, None], (40, 8, 32, 3))
    changed = np.asarray(jax.jit(partial(augment, flip=flip))(KEY, ramps), int)[:, 0, :, 0]
    assert (changed[:, 0] > changed[:, -1]).any() == flip
    assert len({row.tobytes() for row in changed}) > 25


@pytest.mark.parametrize("tied", [True, False])
def test_describing_teaches_the_embedding_of_instructions_only_if_speech_is_tied_to_it(tied):
    agent = Agent(replace(TINY, tied_speech=tied), 5, (3, 2))

    def describing(variables):
        bound = agent.bind(variables)
        return bound.speech_logits(bound.glimpse(IMAGES), DESCRIBING, TOKENS)[..., 3].sum()

    assert np.any(jax.jit(jax.grad(describing))(initial(agent))["params"]["grounder"]["embedding"]) == tied
