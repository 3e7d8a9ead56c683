"""Assembles an agent and trains it, from data that holds only pixels and text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from ...agents.agent_objective import agent_objective
from ...agents.extra_losses import ExtraLosses, agent_params, program_fingerprints, with_own_params
from ...agents.update import Params
from ...data.batches import AgentBatch, AgentBatches, WrittenCaptions, with_frames
from ...data.chunks import fit_scalings
from ...data.demonstrations import Demonstrations
from ...data.phrasing import Phrasing, phrasing_of
from ...data.table import Table
from ...data.vocabulary import Vocabulary, token_length
from ..config.schema import AgentConfig, Runtime
from ..config.settings import digest, fingerprint
from ..config.stored import observed_of, record_of
from ..runtime import hosts
from ..runtime.progress import say
from ..runtime.workspace import RESTARTS
from .encoders import revision_of
from .familiar import familiar_keys
from .initializing import initial_params
from .loop import Learner, Phase, train
from .models import TrainedAgent
from .origin import Origin
from .replay import Replay, in_words
from .starting import inputs_of, perhaps_frozen, with_first_weights

READ_CAPTIONS = 20_000  # of inner speech, to find its nouns


def blank_agent(
    config: AgentConfig,
    demonstrations: Demonstrations,
    origin: Origin,
    caption_words: Vocabulary | None = None,
    caption_length: int = 2,
    held_back: Sequence[int] = (),
) -> TrainedAgent:
    """Its vocabulary begins with the captions', so that inner speech needs no translation."""
    height, width, _ = demonstrations.frames.row_shape
    vocabulary = (caption_words or Vocabulary.from_texts([])).extended(demonstrations.texts)
    observed, chunk = observed_of(demonstrations), 2 * config.network.actions_per_observation
    return TrainedAgent(
        network=config.network,
        vocabulary=vocabulary,
        width=width,
        height=height,
        caption_length=caption_length,
        params=None,
        revision=revision_of(config.network),
        origin=origin,
        movement=demonstrations.movement,
        text_length=token_length(demonstrations.texts),
        speech_length=token_length(demonstrations.texts_in("speech")),
        ranges=demonstrations.extremes(),
        scalings=fit_scalings(demonstrations, demonstrations.imitated(held_back), chunk, observed.state_names),
        uncaptioned=vocabulary.words[len(caption_words) :] if caption_words else (),
        observed=observed,
        held_back=tuple(held_back),
        action_names=demonstrations.steps.details.get("action_names", ()),
    )


def agent_learner(
    model: TrainedAgent,
    config: AgentConfig,
    seed: int,
    batches: Callable[[int], AgentBatch],
    extra_losses: ExtraLosses | None = None,
    frames: Table | None = None,
    restarts: Sequence[int] = (),
) -> Learner:
    """`restarts` are the updates at which a shorter training ended, and from which it went on."""

    def initialize(key: jax.Array) -> tuple[Params, object]:
        params = with_first_weights(initial_params(model, key), config.vision)
        if extra_losses:
            batch = batches(0) if frames is None else with_frames(batches(0), frames.take)
            params = with_own_params(extra_losses, model.module, params, batch, key)
        return params, model.module.blank_memory(config.lanes)

    objective = perhaps_frozen(agent_objective(model.module, config.losses, extra_losses), config.vision)
    phases = [Phase(until, objective, batches) for until in (*restarts, config.optimizer.updates)]
    return Learner(initialize, phases, config.optimizer, seed, frames=frames)


def _watch(replay: Replay, params: Params) -> dict[str, float]:
    figures = replay.figures(agent_params(params))
    if figures["error"] is not None:
        say(in_words(figures))
    return {f"held_back_{name}": value for name, value in figures.items() if value is not None}


class AgentTraining(NamedTuple):
    """A blank agent, with all that it is to learn from."""

    model: TrainedAgent
    config: AgentConfig
    demonstrations: Demonstrations
    inner_speech: Table | None = None
    extra_losses: ExtraLosses | None = None
    written: WrittenCaptions | None = None

    def _batches(self) -> AgentBatches:
        model = self.model
        return AgentBatches(
            self.demonstrations,
            self.inner_speech,
            model.vocabulary.encode(self.demonstrations.texts, model.text_length),
            model.speech_length,
            self.config.lanes,
            self.config.unroll,
            model.network.actions_per_observation,
            model.origin.seed,
            hosts.my_share,
            self.config.losses.endings,
            model.network.longest_memory if model.network.memory_width else None,
            max((len(scaling.mean) for scaling in model.scalings.values()), default=None),
            self.written,
            self.config.written_per_lane,
            tuple(model.held_back),
        )

    def _learner(self, restarts: Sequence[int] = ()) -> Learner:
        model, frames = self.model, self.model.inputs(self.demonstrations.frames)
        return agent_learner(
            model, self.config, model.origin.seed, self._batches(), self.extra_losses, frames, restarts
        )

    def inputs(self) -> dict[str, str]:
        """A fingerprint of everything that the training reads, beyond its settings."""
        found = {"demonstrations": self.demonstrations.digest(), "vocabulary": fingerprint(self.model.vocabulary.words)}
        if self.inner_speech is not None:
            found["inner speech"] = self.inner_speech.digest()
        if self.written:
            found["written captions"] = digest([part.tobytes() for part in self.written])
        if self.model.held_back:
            found["held-back episodes"] = fingerprint(self.model.held_back)
        found |= inputs_of(self.config)
        return found | {f"loss {name!r}": program for name, program in self._loss_fingerprints().items()}

    def _loss_fingerprints(self) -> dict[str, str]:
        """Of each extra loss, on the global batch, so that they do not depend on the number of hosts."""
        if not self.extra_losses:
            return {}
        shapes = jax.eval_shape(self._learner().first_state).params
        batch = with_frames(
            replace(self._batches(), share=slice)(0), self.model.inputs(self.demonstrations.frames).take
        )
        return program_fingerprints(self.extra_losses, self.model.module, shapes, batch)

    def _phrasing(self) -> Phrasing:
        split, captions = self.model.vocabulary.split, [*self.written.tokens] if self.written else []
        if speech := self.inner_speech:
            captions += [*speech.take(np.linspace(0, len(speech) - 1, min(len(speech), READ_CAPTIONS)))[:, 0]]
        instructions = list(map(split, self.demonstrations.texts_in("text")))
        return phrasing_of(instructions, (self.model.vocabulary.decode(tokens).split() for tokens in captions))

    def finish(self, folder: Path, runtime: Runtime) -> TrainedAgent:
        """Does what is left of the training, whose checkpoints are in `folder`."""
        self.model.check_trainable()
        model, data = replace(self.model, phrasing=self._phrasing()), self.demonstrations
        hosts.on_leader(lambda: model.note_unfinished(folder))
        learner = self._learner(record_of(folder).get(RESTARTS, ()))
        learner = learner._replace(watch=partial(_watch, Replay(model, data)) if model.held_back else None)
        trained = model.trained(agent_params(train(learner, folder, runtime, f"Training {model.origin.condition}")))
        familiar = familiar_keys(trained, model.inputs(data.frames), data.rows_without(model.held_back))
        return replace(trained, familiar=familiar)
