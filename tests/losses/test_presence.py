import math

import chex
import jax
import numpy as np
from absl.testing import parameterized

from innerspeech import losses

IN_VIEW = np.float32([[0.5, 0.25, 0.9], [0.75, 0.1, 0.9]])
LOGITS = np.log(IN_VIEW / (1 - IN_VIEW))
SAID = np.array([[True, False, False], [False, True, True]])


class MentionTest(parameterized.TestCase):
    @chex.all_variants(with_pmap=False)
    def test_it_is_the_likelihood_of_the_words_that_are_said_and_of_those_that_are_not(self):
        mask = np.array([[True, True, False]] * 2)
        value = self.variant(losses.mention_loss)(LOGITS, SAID, mask)
        first, second = 0.6 * 0.5 * (1 - 0.6 * 0.25), (1 - 0.6 * 0.75) * 0.6 * 0.1
        np.testing.assert_allclose(value, -math.log(first * second) / 2, rtol=1e-5)

    @chex.all_variants(with_pmap=False)
    def test_a_frame_without_a_caption_does_not_count(self):
        said = SAID & [[True], [False]]
        value, gradient = self.variant(jax.value_and_grad(losses.mention_loss))(LOGITS, said, np.ones((2, 3), bool))
        np.testing.assert_allclose(value, -math.log(0.3 * 0.85 * 0.46), rtol=1e-5)
        assert not gradient[1].any()

    @chex.all_variants(with_pmap=False)
    def test_it_pushes_back_where_every_word_fits_everywhere_and_the_contrastive_loss_does_not(self):
        logits, said, everything = np.full((2, 2), 3, np.float32), np.eye(2, dtype=bool), np.ones((2, 2), bool)

        def both(rise):
            scores = jax.nn.log_sigmoid(logits + rise) @ said.T
            return losses.symmetric_matching_loss(scores, everything), losses.mention_loss(
                logits + rise, said, everything
            )

        contrastive, mention = self.variant(jax.jacobian(both))(0.0)
        v = 1 / (1 + math.exp(-3))
        np.testing.assert_allclose([contrastive, mention], [0, (1 - v) * (0.6 * v / (1 - 0.6 * v) - 1)], atol=1e-6)

    @chex.all_variants(with_pmap=False)
    def test_large_logits(self):
        value = self.variant(losses.mention_loss)(np.float32([-1e4, 1e4]), np.array([True, False]), np.ones(2, bool))
        np.testing.assert_allclose(value, 1e4 - math.log(0.6 * 0.4), rtol=1e-6)


class PresenceTest(parameterized.TestCase):
    @chex.all_variants(with_pmap=False)
    def test_the_present_and_the_absent_weigh_alike_whatever_their_numbers(self):
        absent = np.array([[False, True, False], [False, False, False]])
        value = self.variant(losses.presence_loss)(LOGITS, SAID, absent)
        np.testing.assert_allclose(value, -math.log(0.5 * 0.1 * 0.9) / 3 - math.log(0.75), rtol=1e-5)
