"""The transformer is joint: nothing stands between its encoding and any word or cell."""

from functools import partial

import jax
import numpy as np
import pytest

from innerspeech.agents.config import NetworkConfig
from innerspeech.agents.networks.agent import Agent
from innerspeech.data.vocabulary import END, PAD

pytestmark = pytest.mark.usefixtures("unoptimised")

WIDTHS = dict.fromkeys(("vision_width", "word_width", "decoder_width", "fusion_width", "core_width"), 8)
IMAGES = np.random.default_rng(0).integers(256, size=(6, 8, 24, 3), dtype=np.uint8)
TEXTS = np.int32([[3, 4, END], [4, END, PAD], [5, 3, END], [3, 5, END], [5, 5, END], [4, 4, END]])
UNCAPTIONED = 6


def agent_of(fusion):
    return Agent(NetworkConfig(fusion=fusion, **WIDTHS), 7, (2,), uncaptioned=(UNCAPTIONED,))


@pytest.fixture(scope="module")
def params():
    """Random everywhere, since some layers start at zero."""
    shapes, rng = (
        jax.eval_shape(agent_of("transformer").init, jax.random.key(0), IMAGES[0], TEXTS[0]),
        np.random.default_rng(0),
    )
    return jax.device_put(jax.tree.map(lambda leaf: np.float32(rng.normal(0, 0.3, leaf.shape)), shapes))


def test_the_encoding_and_the_focus_depend_on_every_cell_and_on_a_word_that_cannot_point(params):
    @jax.jit
    def fuse(shift, tokens):
        bound = agent_of("transformer").bind(params)
        seen = bound.glimpse(IMAGES[:1])
        return bound.fusion(seen.grid + shift[:, None], seen.grounding, tokens[None, None])

    encoding, focus = fuse(np.zeros(3), TEXTS[0])
    for shift, tokens in (*((cell, TEXTS[0]) for cell in np.eye(3)), (np.zeros(3), np.int32([3, UNCAPTIONED, END]))):
        changed = fuse(shift, tokens)
        assert np.abs(changed.encoding - encoding).max() > 1e-4 and (np.abs(changed.focus / focus - 1) > 1e-6).all()


@pytest.mark.parametrize("method", ["match_instructions", "match_captions"])
def test_it_has_the_matching_of_parsing_fusion_and_a_loss_through_its_layers(params, method):
    def match(fusion, params):
        bound = agent_of(fusion).bind(params)
        seen, more = bound.glimpse(IMAGES), [True] * (method == "match_captions")
        return getattr(bound.fusion, method)(seen.grid, seen.grounding, TEXTS, 6, *more)

    ours, parsed = (jax.jit(partial(match, fusion))(params) for fusion in ("transformer", "parsing"))
    np.testing.assert_allclose(ours.scores, parsed.scores, rtol=1e-5)
    np.testing.assert_allclose(ours.costs, parsed.costs, rtol=1e-5)
    gradient = jax.jit(jax.grad(lambda params: match("transformer", params).loss))(params)["params"]["fusion"]
    assert parsed.loss == 0 and np.abs(gradient["block_0"]["Dense_0"]["kernel"]).max() > 0
