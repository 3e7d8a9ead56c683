"""Checks A.1 on a small discrete model, in which p(x|y) is known exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from ...losses import contrastive_log_likelihood


class DiscreteModel(NamedTuple):
    prior: np.ndarray  # p(y): [caption]
    likelihood: np.ndarray  # p(x|y): [caption, image]

    @property
    def marginal(self) -> np.ndarray:
        return self.prior @ self.likelihood

    @property
    def scores(self) -> np.ndarray:
        """What a perfect classifier would give: log p(x|y) − log p(x)."""
        return np.log(self.likelihood / self.marginal)


def random_model(rng: np.random.Generator, captions: int = 5, images: int = 12) -> DiscreteModel:
    return DiscreteModel(rng.dirichlet(np.full(captions, 4.0)), rng.dirichlet(np.ones(images), captions))


@jax.jit
def _squared_errors(scores: jax.Array, log_likelihood: jax.Array, encoder: jax.Array) -> jax.Array:
    """For one batch. Each argument is `[caption, image of the batch]`, and `encoder` holds the logits of q(y|x)."""
    size = scores.shape[1]
    # With one caption on every row, the diagonal pairs that caption with each image in turn.
    contrastive = contrastive_log_likelihood(jnp.repeat(scores[:, None], size, axis=1))
    gap = contrastive + jnp.log(size) - scores

    def gradient(reward: jax.Array) -> jax.Array:
        return jax.grad(lambda logits: (jax.nn.softmax(logits, axis=0) * reward).sum())(encoder)

    exact = gradient(log_likelihood)
    return jnp.stack([(gap**2).mean(), ((gradient(contrastive) - exact) ** 2).mean(), (exact**2).mean()])


def approximation_errors(sizes: Sequence[int], batches: int, seed: int) -> list[dict[str, float]]:
    """Root mean squares over random batches: the gap of eq. 11, and the relative error of eq. 12's gradient."""
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    tables = np.stack([model.scores, np.log(model.likelihood), rng.normal(size=model.likelihood.shape)])
    rows = []
    for size in sizes:
        draws = rng.choice(len(model.marginal), (batches, size), p=model.marginal)
        gap, error, scale = np.mean([_squared_errors(*tables[..., images]) for images in draws], axis=0).tolist()
        rows.append({"batch": size, "gap": gap**0.5, "gradient_error": (error / scale) ** 0.5})
    return rows


def error_figure(rows: Sequence[dict[str, float]]) -> Figure:
    figure = Figure(figsize=(5.5, 3.8), layout="constrained")
    panel, sizes = figure.subplots(), np.array([row["batch"] for row in rows])
    for name, label in (("gap", "gap of eq. 11 (nats)"), ("gradient_error", "relative gradient error of eq. 12")):
        panel.loglog(sizes, [row[name] for row in rows], "o-", label=label)
    panel.loglog(sizes, sizes**-0.5, "--", color="0.5", label="1 / √B")
    panel.set(xlabel="Batch size B", ylabel="Root mean square")
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False)
    return figure
