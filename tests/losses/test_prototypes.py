import math

import chex
import numpy as np
from absl.testing import parameterized

from innerspeech import losses

variants = chex.variants(with_jit=True, without_jit=True)
EAST, NORTH, WEST = np.float32([[1, 0], [0, 1], [-1, 0]])


def cross_entropy(right, *wrong):
    return math.log(sum(map(math.exp, (right, *wrong)))) - right


class PrototypeTest(parameterized.TestCase):
    def loss(self, looks, shots):
        return self.variant(lambda looks: losses.prototype_loss(looks, shots, 2.0, 0.5))(np.array(looks))

    @variants
    def test_kinds_at_right_angles(self):
        # The logits are 2 for the view's own kind, 0 for the other, and 1 for no name.
        expected = (cross_entropy(2, 0, 1) + cross_entropy(1, 0)) / 2
        np.testing.assert_allclose(self.loss([[EAST] * 3, [NORTH] * 3], 2), expected, rtol=1e-5)

    @variants
    def test_a_view_is_no_part_of_its_own_prototype(self):
        named = (cross_entropy(-2, 0, 1) + cross_entropy(2, 0, 1)) / 2
        expected = (named + cross_entropy(1, 0)) / 2
        np.testing.assert_allclose(self.loss([[EAST, WEST], [NORTH, NORTH]], 1), expected, rtol=1e-5)

    def test_there_must_be_a_view_beyond_the_shots(self):
        with self.assertRaises(AssertionError):
            losses.prototype_loss(np.array([[EAST, WEST]]), 2, 2.0, 0.5)
