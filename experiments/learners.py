"""Sets up the captioner and the agent for the training loop, from data that holds only pixels and text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..agents.agent_objective import AgentLoss, agent_objective
from ..agents.captioner_objective import captioner_objective
from ..agents.networks.fusion import MAX_TEXT_LENGTH
from ..agents.update import Params
from ..data.batches import AgentBatch, AgentBatches, CaptionerBatch, CaptionerBatches, rarity_weights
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


def blank_captioner(
    config: CaptionerConfig, images: Table, texts: Sequence[str], origin: dict[str, Any]
) -> TrainedCaptioner:
    height, width, _ = images.row_shape
    vocabulary = Vocabulary.from_texts(texts)
    return TrainedCaptioner(config.network, vocabulary, width, height, token_length(texts), origin, None)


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
    cumulative = np.cumsum(rarity_weights(tokens, config.rare_below, config.max_boost))
    rows = np.array(captioned_rows)
    return CaptionerBatches(images, rows, tokens, cumulative, unpaired_rows, config.batch, seed, hosts.my_share)


def captioner_learner(
    model: TrainedCaptioner, config: CaptionerConfig, seed: int, batches: Callable[..., CaptionerBatch]
) -> Learner:
    """Paired data alone at first, since a captioner's samples teach nothing until it can caption."""

    def phase(until: int, unpaired: int) -> Phase:
        objective = captioner_objective(
            model.module, config.method == "contrastive", config.unpaired if unpaired else None, config.flip
        )
        return Phase(until, objective, partial(batches, unpaired=unpaired))

    def initialize(key: jax.Array) -> tuple[Params, Params]:
        params = initial_params(model, key)
        return params, params

    updates = config.optimizer.updates
    phases = [phase(updates, 0)]
    if config.method != "supervised":
        phases = [
            phase(round(updates * (1 - config.unpaired_share)), 0),
            phase(updates, config.unpaired_batch),
        ]
    return Learner(initialize, phases, config.optimizer, seed)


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
