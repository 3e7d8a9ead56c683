import chex
import jax
import numpy as np
from absl.testing import parameterized

from innerspeech import losses

CODEBOOK = np.float32([[0, 0], [10, 0], [0, 3]])
VECTORS = np.float32([[1, 0], [2, 2]])  # 1 from entry 0, and √5 from entry 2


class QuantizeTest(parameterized.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_takes_the_nearest_entry(self):
        codes, vectors, codebook_loss, commitment_loss = self.variant(losses.quantize)(VECTORS, CODEBOOK)
        assert codes.tolist() == [0, 2]
        assert vectors.tolist() == [[0, 0], [0, 3]]
        assert codebook_loss == commitment_loss == (1 + 5) / 2

    @chex.variants(with_jit=True, without_jit=True)
    @parameterized.parameters(
        ("vectors", [[1, 1], [1, 1]], [[0, 0], [0, 0], [0, 0]]),
        ("codebook_loss", [[0, 0], [0, 0]], [[-1, 0], [0, 0], [-2, 1]]),
        ("commitment_loss", [[1, 0], [2, -1]], [[0, 0], [0, 0], [0, 0]]),
    )
    def test_each_output_moves_one_side(self, output, of_vectors, of_codebook):
        gradients = jax.grad(lambda *arrays: getattr(losses.quantize(*arrays), output).sum(), (0, 1))
        assert [g.tolist() for g in self.variant(gradients)(VECTORS, CODEBOOK)] == [of_vectors, of_codebook]
