"""Demonstrations of any world, and one agent from any demonstrations: outside the experiment and its audit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np

from ...agents.agent_objective import AgentLoss
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.table import Table
from ...data.vocabulary import Vocabulary
from ...envs.house.world import World
from ..config.schema import AgentConfig, DemonstrationConfig, InnerSpeechConfig, Runtime
from ..config.settings import check_ranges
from ..datasets.collection import collect
from ..datasets.people import people_shards
from ..reproduction.pipeline import agent_config
from ..runtime import hosts
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace, lacks
from ..training import learners
from ..training.describing import sampled_captions, write_inner_speech
from ..training.loop import train
from ..training.models import TrainedAgent, TrainedCaptioner
from ..training.weights import params_sha256


def collect_demonstrations(
    world: World, out: Path, config: DemonstrationConfig = DemonstrationConfig(), *, seed: int = 0
) -> float:
    """Stores background episodes of the world's tasks in `out`, at its resolution. Returns the share that succeed."""
    config = replace(config, width=world.width, height=world.height)
    check_ranges({"demonstrations": config, "seed": seed})
    extra = people_shards(world, Path(config.people), config.held_out) if config.people else ()
    stage = Workspace(out).stage("", demonstrations=config, seed=seed, phrases=learners.fingerprint(world.phrases))
    with stage.open():
        collect(world, config, seed, out, extra=extra)
    sums = np.array([(steps["reward"].sum(), steps["first"].sum()) for steps in Demonstrations(out).steps.shards()])
    return float(sums[:, 0].sum() / sums[:, 1].sum())


def train_agent(
    demonstrations: Path,
    out: Path,
    config: AgentConfig = AgentConfig(),
    *,
    captioner: Path | None = None,
    extra_losses: Mapping[str, tuple[float, AgentLoss]] | None = None,
    seed: int = 0,
    runtime: Runtime = Runtime(),
) -> None:
    """Leaves an agent for `load_agent` in `out`, or goes on with the training begun there.

    With a trained `captioner`, the agent also learns from inner speech. `extra_losses` maps a name to a weight and a
    function `(bound agent, percept, batch, key)`.
    """
    check_ranges({"agent": config, "seed": seed})
    check_batches({"agent": config}, jax.device_count())
    data, speaker = Demonstrations(demonstrations), TrainedCaptioner.load(captioner) if captioner else None
    height, width, _ = data.frames.row_shape
    if speaker and (speaker.width, speaker.height) != (width, height):
        raise InputError(f"The captioner sees {speaker.width}×{speaker.height} images, and these are {width}×{height}.")
    config = config if speaker else agent_config(config, "bc")
    stage = Workspace(out).stage(
        "",
        agent=config,
        seed=seed,
        frames=len(data),
        captioner=speaker and params_sha256(speaker.params),
        extra_losses=sorted((name, weight) for name, (weight, _) in (extra_losses or {}).items()),
    )
    with stage.open():
        if not lacks(TrainedAgent.card_path(out)):
            return
        words, length, inner_speech = Vocabulary.from_texts([]), 2, None
        if speaker:
            words, length = speaker.vocabulary, speaker.caption_length
            describe = partial(sampled_captions, speaker, data.frames, InnerSpeechConfig(), seed)
            write_inner_speech(describe, data.frames, words, out / "inner-speech")
            inner_speech = Table(out / "inner-speech")
        origin = dict.fromkeys(("preset", "held_out", "novel_captions")) | {"seed": seed}
        origin |= {"condition": "bc+cm" if speaker else "bc", "captioner": speaker and speaker.method}
        model = learners.blank_agent(config, data, words, length, origin)
        batches = learners.agent_batches(model, config, seed, data, inner_speech)
        model = model.trained(train(learners.agent_learner(model, config, seed, batches, extra_losses), out, runtime))
        hosts.on_leader(lambda: model.save(out))
