import chex
import numpy as np

from innerspeech import losses


class TestDetection(chex.TestCase):
    @chex.all_variants(with_pmap=False)
    def test_objectness_sums_over_cells_and_averages_over_frames(self):
        logits, holds = np.log(np.float32([[3, 3], [1, 1]])), np.array([[True, False], [True, True]])
        expected = -(np.log(3 / 4) + np.log(1 / 4) + 2 * np.log(1 / 2)) / 2
        np.testing.assert_allclose(self.variant(losses.objectness_loss)(logits, holds), expected, rtol=1e-6)

    @chex.all_variants(with_pmap=False)
    def test_a_box_s_error_is_relative_to_its_size_and_counts_only_where_there_is_one(self):
        wanted = np.float32([[[0, 0, 10, 20], [0, 0, 1, 1], [0, 0, 1, 1]]])
        value = self.variant(losses.box_loss)(wanted + 1, wanted, np.array([[True, True, False]]), 4.0)
        np.testing.assert_allclose(value, (4 / 20 + 4 / 4) / 2, rtol=1e-6)

    @chex.all_variants(with_pmap=False)
    def test_reconstruction_is_the_mean_squared_error_in_shares_of_white(self):
        value = self.variant(losses.reconstruction_loss)(np.float32([1, 0.5]), np.uint8([255, 0]))
        np.testing.assert_allclose(value, 0.25 / 2)
