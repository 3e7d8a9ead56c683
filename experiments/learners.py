"""Sets up the captioner and the agent for the training loop, from data that holds only pixels and text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..agents.agent_objective import AgentLoss, agent_objective
from ..agents.captioner_objective import captioner_objective
from ..agents.networks.fusion import MAX_TEXT_LENGTH
from ..agents.update import Params
from ..data.batches import AgentBatches, CaptionerBatches, rarity_weights
from ..data.demonstrations import Demonstrations
from ..data.table import Table
from ..data.vocabulary import Vocabulary, split_words
from . import hosts
from .config import AgentConfig, CaptionerConfig
from .models import TrainedAgent, TrainedCaptioner
from .training import Learner, Phase


def token_length(texts: Iterable[str]) -> int:
    """Room for the longest text and its END."""
    return min(max(1, *(len(split_words(text)) for text in texts)) + 1, MAX_TEXT_LENGTH)


def initial_params(model: TrainedAgent | TrainedCaptioner, key: jax.Array) -> Params:
    """The model's own weights if it has any, and otherwise fresh ones."""
    image = jnp.zeros((model.height, model.width, 3), jnp.uint8)
    return model.params or model.module.init(key, image, jnp.zeros(2, jnp.int32))["params"]


def blank_captioner(config: CaptionerConfig, images: Table, texts: Sequence[str], origin: dict[str, Any]) -> TrainedCaptioner:
    height, width, _ = images.row_shape
    vocabulary = Vocabulary.from_texts(texts)
    return TrainedCaptioner(config.network, vocabulary, width, height, token_length(texts), origin, None)


def captioner_learner(
    model: TrainedCaptioner,
    config: CaptionerConfig,
    seed: int,
    images: Table,
    captioned_rows: Sequence[int],
    texts: Sequence[str],
    unpaired_rows: np.ndarray | range,
) -> Learner:
    tokens = model.vocabulary.encode(texts, model.caption_length)
    weights = rarity_weights(tokens, config.rare_below, config.max_boost)
    paired = CaptionerBatches(images, np.array(captioned_rows), tokens, weights, unpaired_rows, config.batch, 0, seed)
    both = replace(paired, unpaired=config.unpaired_batch)

    def phase(until: int, batches: CaptionerBatches) -> Phase:
        unpaired = config.unpaired if batches.unpaired else None
        objective = captioner_objective(model.module, config.method == "contrastive", unpaired, config.flip)
        shares = hosts.my_share(batches.paired), hosts.my_share(batches.unpaired)
        return Phase(until, objective, partial(batches, shares=shares))

    def initialize(key: jax.Array) -> tuple[Params, Params]:
        params = initial_params(model, key)
        return params, params

    updates = config.optimizer.updates
    late = 0 if config.method == "supervised" else round(updates * config.unpaired_share)
    return Learner(initialize, [phase(updates - late, paired), phase(updates, both)], config.optimizer, seed)


def blank_agent(
    config: AgentConfig, demonstrations: Demonstrations, captions: Sequence[str], origin: dict[str, Any]
) -> TrainedAgent:
    """Its vocabulary begins with the captioner's, so that inner speech needs no translation."""
    height, width, _ = demonstrations.frames.row_shape
    return TrainedAgent(
        network=config.network,
        vocabulary=Vocabulary.from_texts(captions).extended(demonstrations.texts),
        width=width,
        height=height,
        caption_length=token_length(["", *captions]),
        origin=origin,
        params=None,
        movement=demonstrations.movement,
        text_length=token_length(demonstrations.texts),
        speech_length=token_length(demonstrations.texts_in("speech")),
    )


def agent_learner(
    model: TrainedAgent,
    config: AgentConfig,
    seed: int,
    demonstrations: Demonstrations,
    inner_speech: Table | None,
    extra_losses: Mapping[str, tuple[float, AgentLoss]] | None = None,
) -> Learner:
    batches = AgentBatches(
        demonstrations,
        inner_speech,
        model.vocabulary.encode(demonstrations.texts, model.text_length),
        model.speech_length,
        config.lanes,
        config.unroll,
        model.network.actions_per_observation,
        seed,
    )
    objective = agent_objective(model.module, config.losses, extra_losses)
    return Learner(
        lambda key: (initial_params(model, key), model.module.blank_memory(config.lanes)),
        [Phase(config.optimizer.updates, objective, partial(batches, share=hosts.my_share(config.lanes)))],
        config.optimizer,
        seed,
    )
