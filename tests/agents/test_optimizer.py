import chex
import jax
import numpy as np
import optax
from optax.contrib import MuonDimensionNumbers

from innerspeech.agents.config import OptimizerConfig
from innerspeech.agents.optimizer import make_optimizer, orthogonalized

SHAPES = {"tall": (70, 9), "wide": (12, 40), "square": (36, 36), "convolution": (3, 3, 5, 40), "column": (9, 1)}


def tree(seed):
    rng = np.random.default_rng(seed)
    return {
        name: {"kernel": rng.normal(size=shape).astype("f"), "bias": rng.normal(size=3).astype("f")}
        for name, shape in SHAPES.items()
    }


def test_stacking_kernels_changes_nothing():
    kernels = [layer["kernel"] for layer in tree(0).values()]
    with jax.default_matmul_precision("float32"):
        stacked, apart = (jax.jit(orthogonalized, static_argnums=1)(kernels, width) for width in (32, 0))
    chex.assert_trees_all_close(stacked, apart, atol=1e-4)


def test_the_updates_are_those_of_plain_muon_once_its_bias_correction_has_faded():
    def axes(params):
        matrices = {name: MuonDimensionNumbers(tuple(range(len(shape) - 1)), -1) for name, shape in SHAPES.items()}
        return {name: {"bias": None, "kernel": kernel} for name, kernel in (matrices | {"column": None}).items()}

    plain = optax.contrib.muon(
        0.01,
        ns_steps=4,
        weight_decay=0.3,
        adam_b2=0.99,
        adam_learning_rate=0.04,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=axes,
    )
    ours = make_optimizer(OptimizerConfig(900, 0.01, 0.3, max_gradient_norm=1e9))  # at its peak at update 250

    def late_update(optimizer):
        state, update = optimizer.init(tree(0)), jax.jit(optimizer.update)
        for step in range(250):
            changes, state = update(tree(step), state, tree(0))
        return changes

    with jax.default_matmul_precision("float32"):
        chex.assert_trees_all_close(late_update(ours), late_update(plain), atol=1e-6)


def test_a_later_phase_warms_up_again_to_a_lower_peak_and_decays():
    params, config = {"bias": np.zeros(1, "f")}, OptimizerConfig(180, learning_rate=1.0)
    state, sizes = make_optimizer(config).init(params), []
    for span in (range(90), range(90, 180)):
        update = jax.jit(make_optimizer(config, span).update)
        for _ in span:
            changes, state = update({"bias": np.ones(1, "f")}, state, params)
            sizes.append(-float(changes["bias"][0]) / 4)  # a steady gradient makes Adam's step its learning rate
    np.testing.assert_allclose([sizes[i] for i in (89, 90, 92, 179)], [1 / 58, 0.2, 0.6, 0.6 / 58], rtol=1e-2)
