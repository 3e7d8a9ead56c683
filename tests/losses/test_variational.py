import math

import chex
import jax
import numpy as np
from absl.testing import parameterized

from innerspeech import losses
from innerspeech.losses.variational import MIN_DUAL

variants = chex.variants(with_jit=True, without_jit=True)
LOG_Q = np.array([[-1.0, -2.0], [-3.0, -4.0]], np.float32)
REWARDS = np.array([[-9.0, -11.0], [3.0, 7.0]], np.float32)  # advantages: 1, -1, -2, 2
KL = np.array([[0.1, 0.2], [0.3, 0.2]], np.float32)
# The better half, weighted by exp(advantage / temperature), at temperature 2.
BETTER = np.array([[math.exp(0.5), 0], [0, math.exp(1)]])


def duals(temperature, kl_weight):
    return losses.VmpoDuals(*(np.float32(math.log(math.expm1(x - MIN_DUAL))) for x in (temperature, kl_weight)))


class RewardTest(parameterized.TestCase):
    @variants
    def test_under_the_true_posterior_every_caption_earns_the_evidence(self):
        prior, likelihood = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.6, 0.3])
        evidence = prior @ likelihood
        posterior = prior * likelihood / evidence
        rewards = self.variant(losses.caption_reward)(*np.log([likelihood, posterior, prior]))
        np.testing.assert_allclose(rewards, [math.log(evidence)] * 3, rtol=1e-5)

    @variants
    def test_weighs_the_prior_and_passes_no_gradient(self):
        reward = jax.value_and_grad(lambda *terms: losses.caption_reward(*terms, 0.25), (0, 1, 2))
        value, gradients = self.variant(reward)(*np.float32([-1, -2, -6]))
        assert value == -2
        assert not np.any(gradients)


class VmpoTest(parameterized.TestCase):
    @variants
    def test_value(self):
        policy = -(BETTER / BETTER.sum() * LOG_Q).sum()
        temperature = 2 * (0.1 + math.log(BETTER.sum() / 2))
        trust_region = 3 * KL.mean() + 3 * (0.5 - KL.mean())
        value = self.variant(losses.vmpo_loss)(LOG_Q, REWARDS, KL, duals(2, 3))
        np.testing.assert_allclose(value, policy + temperature + trust_region, rtol=1e-5)

    @variants
    def test_gradients(self):
        gradients = self.variant(jax.grad(losses.vmpo_loss, (0, 1, 2, 3)))
        log_q, rewards, kl, dual = gradients(LOG_Q, REWARDS, KL, duals(2, 3))
        weights = BETTER / BETTER.sum()
        np.testing.assert_allclose(log_q, -weights, atol=1e-6)
        assert not rewards.any()
        np.testing.assert_allclose(kl, np.full((2, 2), 3 / 4), rtol=1e-5)
        # Each dual's slope is its bound less the divergence that it bounds, times the slope of softplus.
        divergence = sum(w * math.log(2 * w) for w in weights[weights > 0])
        np.testing.assert_allclose(dual.temperature, (0.1 - divergence) * -math.expm1(MIN_DUAL - 2), rtol=1e-4)
        np.testing.assert_allclose(dual.kl_weight, (0.5 - KL.mean()) * -math.expm1(MIN_DUAL - 3), rtol=1e-4)

    @variants
    def test_huge_negative_rewards_and_a_tiny_temperature_still_teach_the_best_caption(self):
        gradients = self.variant(jax.grad(losses.vmpo_loss, (0, 3)))
        log_q, dual = gradients(LOG_Q, REWARDS - 1e6, KL, duals(0.01, 1))
        np.testing.assert_allclose(log_q, [[0, 0], [0, -1]], atol=1e-6)
        assert dual.temperature < 0  # so a descent step raises it again
