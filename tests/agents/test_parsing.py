from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from innerspeech.agents.agent_objective import agent_objective
from innerspeech.agents.config import AgentLossConfig, NetworkConfig
from innerspeech.agents.networks.agent import Agent, Lstm
from innerspeech.agents.networks.alignment import DOUBT_COST
from innerspeech.agents.networks.language import Grounding
from innerspeech.agents.networks.parsing import ParsingFusion
from innerspeech.data.batches import AgentBatch
from innerspeech.data.vocabulary import END, PAD, UNKNOWN

pytestmark = pytest.mark.usefixtures("unoptimised")

RED, BOX, PICK = 3, 4, 5
# A red ball, a red box and a blue box in one frame. The other has the red ball and the blue box alone.
KEYS = np.float32([[[9, -9], [9, 9], [-9, 9]], [[9, -9], [-9, -9], [-9, 9]]])
WORDS = jnp.float32([[0, 0]] * 2 + [[-1, -1], [1, 0], [0, 1], [-1, -1]])


def bound_fusion(learned=None):
    """With a reader that gives every word a full say."""
    fit = KEYS @ WORDS.T
    best, captioned = fit.max(axis=1), jnp.arange(len(WORDS)) != PICK
    grounding = Grounding(WORDS, KEYS, None, best, np.exp(fit - best[:, None]), captioned, learned)
    fusion = ParsingFusion(NetworkConfig(fusion_heads=1))
    params = jax.jit(fusion.init)(jax.random.key(0), KEYS, grounding, np.full((2, 1, 1), END))["params"]
    params["reader"]["Dense_0"]["bias"] += 20
    return partial(fusion.apply, {"params": params}), grounding


def fuse(tokens, learned=None):
    apply, grounding = bound_fusion(learned)
    return jax.jit(apply)(KEYS, grounding, np.tile(tokens, (2, 1, 1)))


def test_a_final_frame_matches_the_texts_whose_words_meet_in_one_cell():
    apply, grounding = bound_fusion()
    text = np.int32([[PICK, RED, BOX, END], [RED, END, PAD, PAD]])
    (scores,) = jax.jit(partial(apply, size=2, method="match_instructions"))(KEYS, grounding, text).scores
    # Each pointing word earns an allowance of 4. Two cells of the first frame are red, and no box of the second.
    np.testing.assert_allclose(scores, [[8, 4 + np.log(2)], [-5 + np.log(2), 4]], atol=0.05)


@pytest.mark.parametrize(("word_pairs", "doubts"), [(False, [0, 0]), (True, [0, 13 / 2])])
def test_only_word_pairs_doubt_a_caption_whose_colour_is_of_another_thing(word_pairs, doubts):
    apply, grounding = bound_fusion()
    captions = np.tile([RED, BOX, END, PAD], (2, 1))
    (cost,) = jax.jit(partial(apply, size=2, method="match_captions", word_pairs=word_pairs))(
        KEYS, grounding, captions
    ).costs
    # A word that does not fit its cell is 13 below the threshold.
    np.testing.assert_allclose(cost / DOUBT_COST, doubts, atol=0.05)


def test_a_colour_and_its_noun_must_fit_the_same_cell():
    np.testing.assert_allclose(fuse([RED, BOX, END]).focus[:, 0, 0], [[0, 1, 0], [0, 0, 0]], atol=0.02)


def test_unknown_words_and_those_that_no_caption_uses_point_nowhere():
    fused = fuse([PICK, UNKNOWN, BOX, END])
    np.testing.assert_allclose(fused.focus, fuse([BOX, END]).focus, atol=1e-6)


def test_the_appearance_of_what_is_pointed_at_does_not_reach_the_encoding():
    apply, grounding = bound_fusion()
    fused, blind = (jax.jit(apply)(grid, grounding, np.tile([RED, BOX, END], (2, 1, 1))) for grid in (KEYS, 0 * KEYS))
    np.testing.assert_array_equal(fused.encoding, blind.encoding)


def test_a_learned_word_points_where_it_is_told_and_takes_a_colour():
    learned = np.float32([[[0, 0, 0], [-20, 0, 0]], [[0, 0, 0], [0, -20, 0]]])  # [frame, word, cell]
    focus = fuse([RED, len(WORDS) + 1, END], learned).focus[:, 0, 0]
    np.testing.assert_allclose(focus, [[0, 1, 0], [1, 0, 0]], atol=0.02)


def test_a_long_memory_still_tells_the_time_when_a_usual_one_has_settled():
    def late_change(longest_memory):
        core, inputs = (
            Lstm(24, longest_memory),
            ((np.zeros((1, 24)),) * 2, np.ones((1, 100, 4)), np.zeros((1, 100), bool)),
        )
        outputs = jax.jit(core.init_with_output)(jax.random.key(0), *inputs)[0][1]
        return np.abs(outputs[0, 99] - outputs[0, 60]).max()

    assert late_change(0) < 0.002 < 0.02 < late_change(128)


def test_with_endings_only_they_are_matched_with_instructions():
    network = NetworkConfig("patch", 12, word_width=8, decoder_width=8, fusion="parsing", fusion_width=8, core_width=8)
    agent, key, rng = Agent(network, 6, (2,)), jax.random.key(0), np.random.default_rng(0)
    images, texts = rng.integers(256, size=(3, 1, 8, 16, 3), dtype=np.uint8), np.int32([[3, END], [4, END], [5, END]])
    batch = AgentBatch(images, np.ones((3, 1), bool), texts[:, None], None, None, None, None, images, texts[:, None])
    params = jax.jit(agent.init)(key, images[0, 0], texts[0])["params"]
    objective = agent_objective(agent, AgentLossConfig(0, 0, 1, 0, 0, endings=1, ending_speech=0))
    loss = jax.jit(lambda batch: objective.losses(params, agent.blank_memory(3), batch, key)[0]["instruction_matching"])
    assert loss(batch) == loss(batch._replace(image=0 * images)) != loss(batch._replace(ending_image=0 * images))
