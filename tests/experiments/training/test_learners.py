import numpy as np
import pytest

from innerspeech.data.vocabulary import Vocabulary
from innerspeech.experiments.config.schema import CaptionerConfig
from innerspeech.experiments.training.captioner_training import blank_captioner, captioner_batches, captioner_learner


@pytest.mark.parametrize(("method", "sampled_on"), [("supervised", set()), ("contrastive", set(range(6)))])
def test_only_a_semi_supervised_captioner_sees_images_without_captions(method, sampled_on):
    config, texts = CaptionerConfig(method), ["a drum", "a duck"]
    model = blank_captioner(config, (8, 8), Vocabulary.from_texts(texts), 3, {})
    batches = captioner_batches(model, config, 0, None, [2, 5], texts, range(6))
    unpaired = captioner_learner(model, config, 0, batches).phases[-1].batch(0).unpaired
    assert set(np.ravel(unpaired or [])) == sampled_on
