"""Sets up the captioner for the training loop, from data that holds only pixels and text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.augment import Augmentation, augment
from ...agents.captioner_objective import autoencoder_objective, captioner_objective
from ...agents.networks.image_model import Autoencoder
from ...agents.update import Params
from ...data.batches import CaptionerBatch, CaptionerBatches, WrittenCaptions, weighted_captions, word_boosts
from ...data.table import Table
from ...data.vocabulary import Vocabulary
from ..config.schema import CaptionerConfig, Runtime
from ..runtime import hosts
from .encoders import revision_of
from .initializing import initial_params
from .loop import Learner, Phase, Validation, train
from .models import TrainedAgent, TrainedCaptioner
from .references import References
from .starting import perhaps_frozen, with_first_weights


def blank_captioner(
    config: CaptionerConfig, size: Sequence[int], vocabulary: Vocabulary, caption_length: int, origin: dict[str, Any]
) -> TrainedCaptioner:
    parts = config.network, vocabulary, size[0], size[1], caption_length, None, origin, config.method
    return TrainedCaptioner(*parts, config.image_model, revision=revision_of(config.network))


def written_captions(
    model: TrainedAgent | TrainedCaptioner, config: CaptionerConfig, rows: Sequence[int], texts: Sequence[str]
) -> WrittenCaptions:
    """In the model's words. `config` says how much more often captions with rare words are drawn."""
    tokens = model.vocabulary.encode(texts, model.caption_length)
    return weighted_captions(
        rows, tokens, word_boosts(tokens, len(model.vocabulary), config.rare_below, config.max_boost)
    )


def captioner_batches(
    model: TrainedCaptioner,
    config: CaptionerConfig,
    seed: int,
    images: Table,
    captioned_rows: Sequence[int],
    texts: Sequence[str],
    unpaired_rows: np.ndarray | range,
) -> CaptionerBatches:
    captions = written_captions(model, config, captioned_rows, texts)
    return CaptionerBatches(images, captions, unpaired_rows, config.batch, seed, hosts.my_share)


def _augmentation(config: CaptionerConfig) -> Augmentation:
    return partial(augment, flip=config.flip) if config.augment else lambda key, images: images


def captioner_learner(
    model: TrainedCaptioner,
    config: CaptionerConfig,
    seed: int,
    batches: Callable[..., CaptionerBatch],
    frozen: Params = None,
) -> Learner:
    """Paired data alone at first, and to the end of a decay: samples from a poor captioner hold it back for good."""

    def phase(until: int, unpaired: int) -> Phase:
        objective = captioner_objective(
            model.module, config.unpaired if unpaired else None, _augmentation(config), frozen
        )
        return Phase(until, perhaps_frozen(objective, config.vision), partial(batches, unpaired=unpaired))

    def initialize(key: jax.Array) -> tuple[Params, Params]:
        first = with_first_weights(initial_params(model, key), config.vision)
        params = {name: part for name, part in first.items() if name not in (frozen or {})}
        return params, params

    updates = config.optimizer.updates
    phases = [phase(updates, 0)]
    if config.method != "supervised":
        phases = [phase(round(updates * (1 - config.unpaired_share)), 0), phase(updates, config.unpaired_batch)]
    return Learner(initialize, phases, config.optimizer, seed)


def _autoencoder_learner(config: CaptionerConfig, seed: int, batches: CaptionerBatches) -> Learner:
    autoencoder, image = Autoencoder(config.image_model), jnp.zeros((1, *batches.images.row_shape), jnp.uint8)
    optimizer = replace(config.optimizer, updates=config.image_model.autoencoder_updates)
    images = replace(batches, paired=0)
    phase = Phase(
        optimizer.updates,
        autoencoder_objective(autoencoder, _augmentation(config)),
        lambda step: images(step, config.batch).unpaired,
    )
    return Learner(
        lambda key: (autoencoder.init(key, image)["params"], None), [phase], optimizer, seed, frames=batches.images
    )


def train_captioner(
    model: TrainedCaptioner,
    config: CaptionerConfig,
    batches: CaptionerBatches,
    held_back: References,
    folder: Path,
    runtime: Runtime,
) -> TrainedCaptioner:
    """Keeps its checkpoints in `folder`. If the config asks, `held_back` chooses its best weights."""
    model.check_trainable()
    frozen = {}
    if config.method == "generative":
        learner = _autoencoder_learner(config, batches.seed, batches)
        frozen["autoencoder"] = train(learner, folder / "autoencoder", runtime, "Training the VQ-VAE")
    learner = captioner_learner(model, config, batches.seed, batches, frozen)._replace(
        frames=model.inputs(batches.images)
    )
    if config.validations > 1:
        score = held_back.validation_score
        validation = Validation(config.validations, lambda params: score(model.trained(params | frozen)))
        learner = learner._replace(validation=validation)
    return model.trained(train(learner, folder, runtime, "Training the captioner") | frozen)
