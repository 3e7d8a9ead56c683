import math

import chex
import jax
import numpy as np
from absl.testing import parameterized

from innerspeech import losses

# Logits that are logs of known probabilities, so each expected value is a product that can be read off.
PROBABILITIES = np.array(
    [
        [[0.5, 0.25, 0.25], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6]],
        [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.9, 0.05, 0.05]],
    ],
    np.float32,
)
LOGITS = np.log(PROBABILITIES) + 3
TOKENS = np.array([[0, 1, 2], [1, 2, 0]])
MASK = np.array([[True, True, True], [True, True, False]])
SECOND_ROW_EMPTY = MASK & np.array([[True], [False]])
variants = chex.variants(with_jit=True, without_jit=True)


class SequenceTest(parameterized.TestCase):
    @variants
    def test_log_prob_multiplies_the_unpadded_tokens(self):
        value = self.variant(losses.sequence_log_prob)(LOGITS, TOKENS, MASK)
        np.testing.assert_allclose(value, np.log([0.5 * 0.8 * 0.6, 0.2 * 0.4]), rtol=1e-5)

    @variants
    @parameterized.parameters(
        (MASK, -math.log(0.24 * 0.08) / 2), (SECOND_ROW_EMPTY, -math.log(0.24)), (MASK & False, 0.0)
    )
    def test_cross_entropy_averages_over_rows_that_have_tokens(self, mask, expected):
        value = self.variant(losses.token_cross_entropy)(LOGITS, TOKENS, mask)
        np.testing.assert_allclose(value, expected, rtol=1e-5)

    @variants
    @parameterized.parameters((MASK, 2), (SECOND_ROW_EMPTY, 1), (MASK & False, 1))
    def test_cross_entropy_gradient_is_probability_minus_truth_and_zero_on_padding(self, mask, rows):
        gradient = self.variant(jax.grad(losses.token_cross_entropy))(LOGITS, TOKENS, mask)
        expected = (PROBABILITIES - np.eye(3)[TOKENS]) * mask[..., None] / rows
        np.testing.assert_allclose(gradient, expected, atol=1e-6)

    @variants
    @parameterized.parameters("float32", "bfloat16")
    def test_large_logits_give_the_exact_float32_gap(self, dtype):
        logits = jax.numpy.array([[[8192.0, -8192.0]]], dtype)
        value = self.variant(losses.token_cross_entropy)(logits, np.array([[1]]), np.array([[True]]))
        assert value.dtype == np.float32
        assert value == 16384

    @variants
    def test_kl_sums_over_unpadded_tokens(self):
        value = self.variant(losses.sequence_kl)(LOGITS, np.zeros_like(LOGITS), MASK)
        per_token = (PROBABILITIES * np.log(3 * PROBABILITIES)).sum(-1)
        np.testing.assert_allclose(value, [per_token[0].sum(), per_token[1, :2].sum()], rtol=1e-5)

    @variants
    def test_kl_moves_only_the_online_policy(self):
        gradients = jax.grad(lambda target, online: losses.sequence_kl(target, online, MASK).sum(), (0, 1))
        target, online = self.variant(gradients)(LOGITS, np.zeros_like(LOGITS))
        assert not target.any()
        np.testing.assert_allclose(online, (1 / 3 - PROBABILITIES) * MASK[..., None], atol=1e-6)

    def test_mismatched_shapes_are_refused(self):
        with self.assertRaises(AssertionError):
            losses.sequence_log_prob(LOGITS, TOKENS[:, :2], MASK)


class CloningTest(parameterized.TestCase):
    @variants
    @parameterized.parameters(
        ([True, True], -math.log(0.25 * 0.5 * 0.9 * 0.1) / 2),
        ([False, True], -math.log(0.9 * 0.1)),
        ([False, False], 0.0),
    )
    def test_fields_multiply_and_steps_average(self, mask, expected):
        logits = [np.log([[0.75, 0.25], [0.9, 0.1]]) + 500, np.log([[0.5, 0.3, 0.2], [0.4, 0.5, 0.1]])]
        value = self.variant(losses.cloning_loss)(logits, np.array([[1, 0], [0, 2]]), np.array(mask))
        np.testing.assert_allclose(value, expected, atol=1e-4)

    @variants
    def test_masked_mean_ignores_even_non_finite_padding(self):
        value = self.variant(losses.masked_mean)(np.array([1, np.nan, 4]), np.array([True, False, True]))
        assert value == 2.5
