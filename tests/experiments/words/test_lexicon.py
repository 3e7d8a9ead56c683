from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest

from innerspeech.agents.teaching import ROOM
from innerspeech.data.errors import InputError
from innerspeech.data.vocabulary import END, Vocabulary
from innerspeech.experiments.house.objects import new_name
from innerspeech.experiments.words.lexicon import FAINTEST, of_familiar, pointing, with_word
from innerspeech.experiments.words.recognizer import Found, cut_out

DUCK, BLICKET, WUG = np.eye(3, dtype=np.float32)
LIKE_A_DUCK = np.float32([0.7, 0.714, 0])
FAMILIAR = of_familiar([np.array([DUCK] * 100)])


def chances(lexicon, looks):
    """Of each word at each of three cells, with an object of these looks in the first and nothing in the others."""
    recognizer = SimpleNamespace(
        find=lambda image, count: Found(jnp.array([[9.0]]), jnp.array([[[4.0, 4, 6, 6]]])),
        looks=lambda image, box: jnp.array([[looks]]),
        calibration=lambda shots: (30.0, 0.6),
    )
    return np.exp(pointing(recognizer, lexicon, np.zeros((1, 8, 24, 3)))[0])


def test_a_word_points_at_what_looks_like_its_examples_and_nowhere_else():
    lexicon = with_word(with_word(FAMILIAR, np.array([BLICKET])), np.array([WUG, WUG]))
    np.testing.assert_allclose(chances(lexicon, WUG)[:2], [[0, 0, 0], [1, 0, 0]], atol=0.01)
    assert chances(lexicon, WUG).min() >= 0.99 * np.exp(FAINTEST)


def test_a_thing_that_is_more_like_another_kind_is_not_the_new_one():
    lexicon = with_word(FAMILIAR, np.array([LIKE_A_DUCK]))
    assert chances(lexicon, DUCK)[0, 0] < 0.01 < 0.99 < chances(lexicon, LIKE_A_DUCK)[0, 0]
    assert chances(lexicon._replace(rivals=0 * lexicon.rivals), DUCK)[0, 0] > 0.99


def test_a_later_word_takes_its_own_object_from_an_earlier_one():
    first = with_word(of_familiar([np.array([WUG])]), np.array([LIKE_A_DUCK]))
    assert chances(first, DUCK)[0, 0] > 0.99 > 0.01 > chances(with_word(first, np.array([DUCK])), DUCK)[0, 0]


def test_a_second_name_for_a_thing_points_at_it_too():
    lexicon = with_word(with_word(FAMILIAR, np.array([DUCK])), np.array([DUCK]))
    assert chances(lexicon, DUCK)[:2, 0].min() > 0.99


def test_the_shapes_change_only_when_the_room_runs_out():
    lexicon, shapes = FAMILIAR, []
    for _ in range(ROOM + 1):
        shapes.append((lexicon := with_word(lexicon, np.array([WUG]))).rivals.shape)
    assert shapes == [(ROOM, 1 + ROOM)] * ROOM + [(2 * ROOM, 1 + 2 * ROOM)]
    assert lexicon.shots[1:].sum() == ROOM + 1


def test_a_crop_is_centred_on_its_box_and_grey_beyond_the_frame():
    image = np.zeros((1, 20, 40, 3), np.uint8)
    image[0, :10, 30:, 0] = 250
    red = np.asarray(cut_out(image, np.float32([[[30, 10, 30, 8]]]), 8))[0, 0, 0]
    np.testing.assert_allclose(red[2:6, 2:6], np.kron([[0, 250], [0, 0]], np.ones((2, 2))), atol=1e-3)
    assert red[0, 0] == red[-1, -1] == 128


def test_a_name_of_several_words_is_one_token():
    vocabulary = Vocabulary((*Vocabulary.from_texts(["red the"]).words, "red tea pot", "tea pot"))
    assert vocabulary.encode(["The red tea-pot, the tea pot"], 5).tolist() == [[4, 5, 4, 6, END]]
    assert vocabulary.unknown_words("the tea pot, the tea") == ["tea"]


def test_a_new_name_may_have_a_known_word_in_it():
    known = Vocabulary.from_texts(["a red ball"])
    assert new_name("Tennis ball", known) == "tennis ball"
    for taken in ("balls", "red ball", "teddybear"):
        with pytest.raises(InputError, match="already means"):
            new_name(taken, known)
