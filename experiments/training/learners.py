"""Sets up the captioner and the agent for the training loop, from data that holds only pixels and text."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.agent_objective import AgentLoss, agent_objective
from ...agents.captioner_objective import autoencoder_objective, captioner_objective
from ...agents.networks.fusion import MAX_TEXT_LENGTH
from ...agents.networks.image_model import Autoencoder
from ...agents.update import Params
from ...data.batches import AgentBatch, AgentBatches, CaptionerBatch, CaptionerBatches, word_boosts
from ...data.demonstrations import Demonstrations
from ...data.table import Table
from ...data.vocabulary import Vocabulary, split_words
from ..config.schema import AgentConfig, CaptionerConfig, Runtime
from ..runtime import hosts
from .loop import Learner, Phase, Validation, train
from .models import TrainedAgent, TrainedCaptioner


def fingerprint(data: object) -> str:
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:12]


def token_length(texts: Iterable[str]) -> int:
    """Room for the longest text and its END."""
    return min(max(1, *(len(split_words(text)) for text in texts)) + 1, MAX_TEXT_LENGTH)


def initial_params(model: TrainedAgent | TrainedCaptioner, key: jax.Array) -> Params:
    """The model's own weights if it has any, and otherwise fresh ones."""
    image = jnp.zeros((model.height, model.width, 3), jnp.uint8)
    return model.params or model.module.init(key, image, jnp.zeros(2, jnp.int32))["params"]


def blank_captioner(
    config: CaptionerConfig, size: tuple[int, int], vocabulary: Vocabulary, caption_length: int, origin: dict[str, Any]
) -> TrainedCaptioner:
    return TrainedCaptioner(
        config.network, vocabulary, *size, caption_length, origin, None, config.method, config.image_model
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
    return CaptionerBatches(images, rows, tokens, boosts, unpaired_rows, config.batch, seed, hosts.my_share)


def captioner_learner(
    model: TrainedCaptioner,
    config: CaptionerConfig,
    seed: int,
    batches: Callable[..., CaptionerBatch],
    frozen: Params = None,
) -> Learner:
    """Paired data alone at first, and to the end of a decay: samples from a poor captioner hold it back for good."""

    def phase(until: int, unpaired: int) -> Phase:
        objective = captioner_objective(model.module, config.unpaired if unpaired else None, config.flip, frozen)
        return Phase(until, objective, partial(batches, unpaired=unpaired))

    def initialize(key: jax.Array) -> tuple[Params, Params]:
        params = {name: part for name, part in initial_params(model, key).items() if name not in (frozen or {})}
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
        autoencoder_objective(autoencoder, config.flip),
        lambda step: images(step, config.batch).unpaired,
    )
    return Learner(lambda key: (autoencoder.init(key, image)["params"], None), [phase], optimizer, seed)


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
    learner = captioner_learner(model, config, batches.seed, batches, frozen)
    if score and config.validations > 1:
        validation = Validation(config.validations, lambda params: score(model.trained(params | frozen)))
        learner = learner._replace(validation=validation)
    trained = model.trained(train(learner, folder, runtime, "Training the captioner") | frozen)
    hosts.on_leader(lambda: trained.save(folder))


def blank_agent(
    config: AgentConfig,
    demonstrations: Demonstrations,
    captioner_words: Vocabulary,
    caption_length: int,
    origin: dict[str, Any],
) -> TrainedAgent:
    """Its vocabulary begins with the captioner's, so that inner speech needs no translation."""
    height, width, _ = demonstrations.frames.row_shape
    return TrainedAgent(
        network=config.network,
        vocabulary=captioner_words.extended(demonstrations.texts),
        width=width,
        height=height,
        caption_length=caption_length,
        origin=origin,
        params=None,
        movement=demonstrations.movement,
        ranges=demonstrations.ranges,
        text_length=token_length(demonstrations.texts),
        speech_length=token_length(demonstrations.texts_in("speech")),
    )


def agent_batches(
    model: TrainedAgent,
    config: AgentConfig,
    seed: int,
    demonstrations: Demonstrations,
    inner_speech: Table | None,
) -> AgentBatches:
    return AgentBatches(
        demonstrations,
        inner_speech,
        model.vocabulary.encode(demonstrations.texts, model.text_length),
        model.speech_length,
        config.lanes,
        config.unroll,
        model.network.actions_per_observation,
        seed,
        hosts.my_share,
    )


def agent_learner(
    model: TrainedAgent,
    config: AgentConfig,
    seed: int,
    batches: Callable[[int], AgentBatch],
    extra_losses: Mapping[str, tuple[float, AgentLoss]] | None = None,
) -> Learner:
    return Learner(
        lambda key: (initial_params(model, key), model.module.blank_memory(config.lanes)),
        [Phase(config.optimizer.updates, agent_objective(model.module, config.losses, extra_losses), batches)],
        config.optimizer,
        seed,
    )
