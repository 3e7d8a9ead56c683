"""Sets up the captioner for the training loop, from data that holds only pixels and text."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.augment import Augmentation, augment
from ...agents.captioner_objective import autoencoder_objective, captioner_objective
from ...agents.config import NetworkConfig
from ...agents.networks.agent import Agent
from ...agents.networks.fusion import MAX_TEXT_LENGTH
from ...agents.networks.image_model import Autoencoder
from ...agents.networks.parts import own_class
from ...agents.update import Params
from ...data.batches import CaptionerBatch, CaptionerBatches, word_boosts
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption
from ...data.table import Table
from ...data.vocabulary import SPECIAL_WORDS, Vocabulary, split_words
from ..config.schema import CaptionerConfig, Runtime
from ..runtime import hosts
from ..runtime.workspace import lacks
from .loop import Learner, Phase, Validation, train
from .models import TrainedAgent, TrainedCaptioner


def fingerprint(data: object) -> str:
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:12]


def token_length(texts: Iterable[str]) -> int:
    """Room for the longest text and its END."""
    return min(max(1, *(len(split_words(text)) for text in texts)) + 1, MAX_TEXT_LENGTH)


def _params_of(variables: Mapping[str, Any]) -> Params:
    if state := set(variables) - {"params"}:
        raise InputError(
            f"A network may keep only parameters, and yours has {min(state)}. Try LayerNorm for BatchNorm."
        )
    return variables["params"]


def initial_params(model: TrainedAgent | TrainedCaptioner, key: jax.Array) -> Params:
    """The model's own weights if it has any, and otherwise fresh ones."""
    image = jnp.zeros((model.height, model.width, 3), jnp.uint8)
    return model.params or _params_of(model.module.init(key, image, jnp.zeros(2, jnp.int32)))


def blank_captioner(
    config: CaptionerConfig, size: tuple[int, int], vocabulary: Vocabulary, caption_length: int, origin: dict[str, Any]
) -> TrainedCaptioner:
    return TrainedCaptioner(
        config.network, vocabulary, *size, caption_length, None, origin, config.method, config.image_model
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
    tokens = model.vocabulary.encode(texts, model.caption_length)
    boosts = word_boosts(tokens, len(model.vocabulary), config.rare_below, config.max_boost)
    rows = np.array(captioned_rows)
    unpaired_rows = rows if config.aided else unpaired_rows
    return CaptionerBatches(images, rows, tokens, boosts, unpaired_rows, config.batch, seed, hosts.my_share)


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
        return Phase(until, objective, partial(batches, unpaired=unpaired))

    def initialize(key: jax.Array) -> tuple[Params, Params]:
        params = {name: part for name, part in initial_params(model, key).items() if name not in (frozen or {})}
        return params, params

    updates = config.optimizer.updates
    phases = [phase(updates, 0)]
    if config.learns_from_samples:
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
    score: Callable[[TrainedCaptioner], float] | None,
    folder: Path,
    runtime: Runtime,
) -> None:
    """Trains `model` and saves it in `folder`. `score` rates it on validation data, if the config asks."""
    frozen = {}
    if config.method == "generative" and model.params:
        frozen["autoencoder"] = model.params["autoencoder"]
    elif config.method == "generative":
        learner = _autoencoder_learner(config, batches.seed, batches)
        frozen["autoencoder"] = train(learner, folder / "autoencoder", runtime, "Training the VQ-VAE")
    learner = captioner_learner(model, config, batches.seed, batches, frozen)._replace(frames=batches.images)
    if score and config.validations > 1:
        validation = Validation(config.validations, lambda params: score(model.trained(params | frozen)))
        learner = learner._replace(validation=validation)
    trained = model.trained(train(learner, folder, runtime, "Training the captioner") | frozen)
    hosts.on_leader(lambda: trained.save(folder))


def captioner_of_frames(
    config: CaptionerConfig,
    seed: int,
    frames: Table,
    captions: Sequence[FrameCaption],
    notes: dict[str, Any],
    score: Callable[[TrainedCaptioner], float] | None,
    folder: Path,
    runtime: Runtime,
) -> TrainedCaptioner:
    """The captioner in `folder`, trained first if it is not there. Every frame serves as an unpaired image."""
    if lacks(TrainedCaptioner.card_path(folder)):
        (rows, _, texts), (height, width, _) = zip(*captions, strict=True), frames.row_shape
        model = blank_captioner(config, (width, height), Vocabulary.from_texts(texts), token_length(texts), notes)
        batches = captioner_batches(model, config, seed, frames, rows, texts, range(len(frames)))
        train_captioner(model, config, batches, score, folder, runtime)
    return TrainedCaptioner.load(folder)


def check_own_parts(network: NetworkConfig, size: Sequence[int] | None) -> None:
    """Builds a user's networks, and traces them on frames of this width and height if those are known yet."""
    for part in network.own_parts:
        own_class(network, part)
    if network.own_parts and size:
        image, text = jnp.zeros((size[1], size[0], 3), jnp.uint8), jnp.zeros(2, jnp.int32)
        variables = jax.eval_shape(Agent(network, len(SPECIAL_WORDS), (1,)).init, jax.random.key(0), image, text)
        _params_of(variables)
