import itertools
import json

import numpy as np

from innerspeech.experiments.cli import main
from innerspeech.experiments.studies.contrastive_limit import random_model
from innerspeech.losses import contrastive_log_likelihood


def test_eq_8_agrees_with_enumerating_the_joint_distribution():
    model, size = random_model(np.random.default_rng(0), captions=3, images=4), 3
    # The batch's images each have a caption of their own, and we are shown the one at the index c.
    joint = np.zeros((*[4] * size, 3, size))
    for images, captions in itertools.product(np.ndindex(*[4] * size), np.ndindex(*[3] * size)):
        probability = np.prod(model.prior[list(captions)] * model.likelihood[captions, images])
        for c in range(size):
            joint[(*images, captions[c], c)] += probability / size
    posterior = joint / joint.sum(axis=-1, keepdims=True)

    batches = np.array(list(np.ndindex(*[4] * size)))
    scores = model.scores.T[batches].swapaxes(1, 2)  # [batch, caption, image]
    ours = np.exp(contrastive_log_likelihood(np.repeat(scores[:, :, None], size, axis=2)))
    np.testing.assert_allclose(ours, posterior.reshape(ours.shape), rtol=1e-5)


def test_the_gap_and_the_gradient_error_shrink_as_one_over_root_batch(tmp_path, capsys):
    out = tmp_path / "limit.png"
    assert main(["captioner", "limit", "--sizes", "16", "64", "256", "--out", str(out), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    for name in ("gap", "gradient_error"):
        errors = np.array([row[name] for row in rows])
        np.testing.assert_allclose(errors[:-1] / errors[1:], 2, rtol=0.2)
        assert errors[-1] < 0.1
    assert out.read_bytes().startswith(b"\x89PNG")
