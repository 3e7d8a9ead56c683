import jax
import numpy as np
import pytest

from innerspeech.agents.config import NetworkConfig
from innerspeech.agents.networks.binding import BindingFusion
from innerspeech.agents.networks.language import Grounding
from innerspeech.data.vocabulary import END

RED, BOX, PICK = 3, 4, 5
# A red ball, a red box and a blue box in one frame. The other has the red ball and the blue box alone.
KEYS = np.float32([[[3, -3], [3, 3], [-3, 3]], [[3, -3], [-3, -3], [-3, 3]]])
WORDS = np.float32([[0, 0]] * 3 + [[1, 0], [0, 1], [-1, -1]])


def fuse(tokens, slots=1):
    grounding = Grounding(jax.numpy.asarray(WORDS), KEYS, None, None, None, jax.numpy.arange(len(WORDS)) != PICK)
    tokens = np.tile([*tokens, END], (2, 1, 1))
    fusion = BindingFusion(NetworkConfig(fusion_heads=slots))
    return jax.jit(fusion.init_with_output)(jax.random.key(0), KEYS, grounding, tokens)[0]


@pytest.mark.parametrize("slots", [1, 2])
def test_a_colour_and_its_noun_must_fit_the_same_cell(slots):
    fused = fuse([RED, BOX], slots)
    np.testing.assert_allclose(fused.focus[:, 0, 0], [[0, 1, 0], [0, 0, 0]], atol=0.03)
    # In the second frame one word of the pair misses by a logit of 9, and a pair counts half.
    np.testing.assert_allclose(fused.evidence[:, 0].sum(axis=-1), [0, -4.5], atol=0.01)


def test_a_word_that_no_caption_uses_points_nowhere():
    np.testing.assert_array_equal(fuse([PICK, BOX]).focus, fuse([BOX]).focus)
