import math

import chex
import jax
import numpy as np
from absl.testing import parameterized

from innerspeech import losses

variants = chex.variants(with_jit=True, without_jit=True)
ODDS = np.array([[6.0, 3.0, 1.0], [1.0, 1.0, 2.0], [5.0, 5.0, 10.0]], np.float32)


class ContrastiveTest(parameterized.TestCase):
    @variants
    def test_normalises_over_images(self):
        value = self.variant(losses.contrastive_log_likelihood)(np.log(ODDS))
        np.testing.assert_allclose(value, np.log([6 / 10, 1 / 4, 10 / 20]), rtol=1e-5)

    @variants
    def test_a_large_constant_for_each_caption_changes_nothing(self):
        scores = np.array([[1, 0], [2, 0]]) + np.array([[1e6], [-1e6]], np.float32)
        value = self.variant(losses.contrastive_log_likelihood)(scores)
        np.testing.assert_allclose(value, [-math.log1p(math.exp(-1)), -math.log1p(math.exp(2))], rtol=1e-5)

    @variants
    def test_gradient_is_truth_minus_posterior(self):
        gradient = self.variant(jax.grad(lambda s: losses.contrastive_log_likelihood(s).sum()))(np.log(ODDS))
        np.testing.assert_allclose(gradient, np.eye(3) - ODDS / ODDS.sum(1, keepdims=True), atol=1e-6)

    @variants
    def test_leading_axes_are_batch_axes(self):
        value = self.variant(losses.contrastive_log_likelihood)(np.log([ODDS, np.ones((3, 3))]))
        np.testing.assert_allclose(value, np.log([[0.6, 0.25, 0.5], [1 / 3] * 3]), rtol=1e-5)

    def test_scores_must_be_square(self):
        with self.assertRaises(AssertionError):
            losses.contrastive_log_likelihood(ODDS[:2])


class MatchingTest(parameterized.TestCase):
    @variants
    @parameterized.parameters(
        ([[1, 1, 1], [1, 1, 1], [1, 1, 1]], -math.log(0.6 * 0.25 * 0.25) / 3),
        ([[1, 0, 1], [1, 0, 0], [0, 1, 1]], -math.log(6 / 7 * 1) / 2),
        ([[0, 0, 0], [0, 0, 0], [0, 0, 0]], 0.0),
    )
    def test_masked_candidates_and_frames_do_not_count(self, mask, expected):
        mask = np.array(mask, bool)
        value, gradient = self.variant(jax.value_and_grad(losses.matching_loss))(np.log(ODDS), mask)
        np.testing.assert_allclose(value, expected, rtol=1e-5)
        assert np.isfinite(gradient).all()
        assert not gradient[~(mask & mask[:, :1])].any()

    @variants
    def test_large_logits(self):
        value = self.variant(losses.matching_loss)(np.array([[-1e6, 1e6, 1e9]]), np.array([[True, True, False]]))
        assert value == 2e6


class SymmetricMatchingTest(parameterized.TestCase):
    @chex.all_variants(with_pmap=False)
    def test_each_frame_picks_its_text_and_each_text_its_frame(self):
        value = self.variant(losses.symmetric_matching_loss)(np.log(ODDS), np.ones((3, 3), bool))
        by_frame, by_text = 6 / 10 * 1 / 4 * 10 / 20, 6 / 12 * 1 / 9 * 10 / 13
        np.testing.assert_allclose(value, -math.log(by_frame * by_text) / 6, rtol=1e-5)

    @chex.all_variants(with_pmap=False)
    def test_a_masked_pair_counts_in_neither_direction(self):
        mask = np.array([[1, 0, 1], [0, 0, 0], [0, 0, 1]], bool)
        value, gradient = self.variant(jax.value_and_grad(losses.symmetric_matching_loss))(np.log(ODDS), mask)
        np.testing.assert_allclose(value, -math.log(6 / 7 * 10 / 11) / 4, rtol=1e-5)
        assert not gradient[~mask].any()

    @chex.all_variants(with_pmap=False)
    def test_a_cost_counts_as_far_as_its_match_is_right(self):
        costs, penalty = np.float32([1, 2, 4]), jax.value_and_grad(losses.match_penalty, (0, 1))
        value, (by_cost, by_score) = self.variant(penalty)(costs, np.log(ODDS), np.ones((3, 3), bool))
        gates = np.array([1, 16 * (1 / 4 * 1 / 9), 1])  # only the second match is less sure than a quarter
        np.testing.assert_allclose([value, *by_cost], [gates @ costs / 3, *gates / 3], rtol=1e-5)
        assert not by_score.any()
