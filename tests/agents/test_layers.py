import chex
import jax
import numpy as np
import pytest

from innerspeech.agents.networks.layers import Conv, Dense, windows

pytestmark = pytest.mark.usefixtures("unoptimised")


def test_a_convolution_is_a_dense_layer_on_windows_with_or_without_gradients():
    x, key = np.random.default_rng(0).normal(size=(2, 4, 6, 3)).astype(np.float32), jax.random.key(0)
    conv, dense = Conv(5), Dense(5)
    variables = conv.init(key, x)
    chex.assert_trees_all_equal(variables, dense.init(key, windows(x)))

    def results(apply):
        return apply(variables, x), jax.grad(lambda *inputs: (apply(*inputs) ** 2).sum(), (0, 1))(variables, x)

    by_windows = results(lambda variables, x: dense.apply(variables, windows(x)))
    chex.assert_trees_all_close(results(conv.apply), by_windows, atol=1e-4)
