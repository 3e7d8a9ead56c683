import jax
import numpy as np

from innerspeech.agents.config import OptimizerConfig
from innerspeech.agents.optimizer import make_optimizer, schedule_of


def test_kernels_take_orthogonal_steps_and_all_else_takes_adam_s():
    rng = np.random.default_rng(0)
    shapes = {
        "dense": ("kernel", 9, 70),
        "conv": ("kernel", 3, 3, 5, 8),
        "column": ("kernel", 9, 1),
        "words": ("embedding", 9, 8),
    }
    params = {layer: {name: rng.normal(size=shape).astype("f")} for layer, (name, *shape) in shapes.items()}
    optimizer = make_optimizer(schedule_of(OptimizerConfig(30, learning_rate=1.0, weight_decay=0)))
    changes, _ = jax.jit(optimizer.update)(params, optimizer.init(params), params)
    (column,), (words,) = changes["column"].values(), changes["words"].values()
    assert np.ptp(np.abs([*column.ravel(), *words.ravel()])) < 1e-2  # Adam's first step is as long for every weight
    for kernel in (changes["dense"]["kernel"], changes["conv"]["kernel"]):
        singular = np.linalg.svd(kernel.reshape(-1, kernel.shape[-1]), compute_uv=False)
        assert singular.max() < 2 * singular.min() and np.ptp(np.abs(kernel)) > 0.1


def test_a_later_phase_warms_up_again_to_a_lower_peak_and_decays():
    params, config = {"bias": np.zeros(1, "f")}, OptimizerConfig(180, learning_rate=1.0)
    state, sizes = make_optimizer(schedule_of(config)).init(params), []
    for span in (range(90), range(90, 180)):
        update = jax.jit(make_optimizer(schedule_of(config, span)).update)
        for _ in span:
            changes, state = update({"bias": np.ones(1, "f")}, state, params)
            sizes.append(-float(changes["bias"][0]) / 4)  # a steady gradient makes Adam's step its learning rate
    np.testing.assert_allclose([sizes[i] for i in (89, 90, 92, 179)], [1 / 58, 0.2, 0.6, 0.6 / 58], rtol=1e-2)
