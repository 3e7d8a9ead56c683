import chex
import jax
import numpy as np
from absl.testing import parameterized

from innerspeech import losses

NOISE, TARGET = np.float32([[1, -1], [0, 2], [4, 0]]), np.float32([[3, 1], [2, 2], [0, 0]])


class FlowTest(parameterized.TestCase):
    @chex.all_variants(with_pmap=False)
    def test_the_path_goes_straight_from_the_noise_to_the_target(self):
        value = self.variant(losses.flow_interpolant)(NOISE, TARGET, np.float32([0, 1, 0.25]))
        np.testing.assert_allclose(value, [[1, -1], [2, 2], [3, 0]])

    @chex.all_variants(with_pmap=False)
    def test_early_on_it_is_the_squared_error_of_the_velocity(self):
        time, velocity = np.float32([0, 0.5, 0.7]), np.float32([[1, 0], [0, 3], [-2, 1]])
        predicted = losses.flow_interpolant(NOISE, TARGET, time) + (1 - time[:, None]) * velocity
        value = self.variant(losses.flow_matching_loss)(predicted, TARGET, time)
        np.testing.assert_allclose(value, np.mean((velocity - (TARGET - NOISE)) ** 2), rtol=1e-5)

    @chex.all_variants(with_pmap=False)
    def test_the_weight_of_a_nearly_clean_input_is_capped(self):
        value, gradient = self.variant(jax.value_and_grad(losses.flow_matching_loss))(
            TARGET + 0.6, TARGET, np.float32([0.7, 0.9, 1])
        )
        np.testing.assert_allclose(value, (0.6 / 0.3) ** 2, rtol=1e-5)
        np.testing.assert_allclose(gradient, 2 * 0.6 / 0.3**2 / TARGET.size, rtol=1e-5)
