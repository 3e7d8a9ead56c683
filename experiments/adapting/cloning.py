"""Demonstrations of any world, and one agent from any demonstrations: outside the experiment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ...agents.extra_losses import ExtraLosses
from ...data.caption_tables import read_captions_of_frames
from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.fingerprints import code_fingerprint
from ...data.frame_captions import FrameCaption
from ...data.places import local_folder
from ...data.ranges import Count, Seed
from ...data.vocabulary import Vocabulary, token_length
from ...envs.domain import Domain
from ...envs.house.domain import House
from ...envs.house.tasks import TASKS, Task
from ...envs.house.world import World
from ..config.checks import CODE, check_losses, check_settings, own_code
from ..config.conditions import CONDITIONS, condition_of
from ..config.presets import preset
from ..config.schema import (
    AgentConfig,
    CaptionerConfig,
    DemonstrationConfig,
    InnerSpeechConfig,
    Runtime,
    under_condition,
)
from ..config.settings import digest, fingerprint, validated
from ..datasets.asking import asked_captions
from ..datasets.audit import audit_demonstrations
from ..datasets.collection import collect
from ..datasets.domains import check_word, played_by_people
from ..datasets.worlds import find_demonstrations
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace
from ..training import inner_speech
from ..training.agent_training import blank_agent
from ..training.captioner_training import written_captions
from ..training.initializing import check_network
from ..training.inner_speech import CaptionFunction
from ..training.method import Method, Speaker
from ..training.models import TrainedCaptioner
from ..training.origin import Origin


def _task_identity(task: Task) -> list[Any]:
    """A built-in rule counts by its name, so that a later release may reword it."""
    built_in = task.judge in [each.judge for each in TASKS]
    rule = task.judge.__name__ if built_in else code_fingerprint(task.judge)
    return [task.name, rule, task.finish, task.landmark, task.share]


def _collect_in_house(world: World, out: Path, config: DemonstrationConfig, seed: int) -> None:
    config = replace(config, width=world.width, height=world.height)
    house = House(world, varied=config.varied)
    for word in config.held_out:
        world.kind_index(word)
    inputs = {"objects": fingerprint(world.kinds), "tasks": fingerprint([_task_identity(task) for task in world.tasks])}
    extra, played = played_by_people(house, config)
    stage = Workspace(out).stage("", demonstrations=config, seed=seed, phrases=digest(world.phrases))
    with stage.open(**inputs, **played):
        collect(house, config, seed, out, extra=extra)


def _collect_in_domain(domain: Domain, out: Path, config: DemonstrationConfig, seed: int) -> None:
    for word in config.held_out:
        check_word(domain, word)
    name = f"{type(domain).__module__}:{type(domain).__qualname__}"
    code = {CODE: {name: code_fingerprint(domain.demonstrate)}}
    with Workspace(out).stage("", demonstrations=config, seed=seed, domain=name, **code).open():
        collect(domain, config, seed, out)
    for word in config.held_out:
        audit_demonstrations(domain, Demonstrations(out), word)


def collect_demonstrations(
    world: World | Domain, out: str | Path, config: DemonstrationConfig | None = None, *, seed: int = 0
) -> float:
    """Stores background episodes of a house or of any `Domain` in `out`. Returns their mean return.

    In the house that is the share that succeed. Without a config, the house holds out the drum, and a domain nothing.
    """
    is_house = isinstance(world, World)
    config, out = config or (DemonstrationConfig() if is_house else DemonstrationConfig(held_out=())), local_folder(out)
    check_settings(config, "demonstrations")
    seed = validated(Seed, seed, "seed")
    if isinstance(world, World):
        _collect_in_house(world, out, config, seed)
    elif Domain in type(world).__mro__:
        _collect_in_domain(world, out, config, seed)
    else:
        raise InputError(f"This needs a World, or an instance of a Domain, and got {world!r}.")
    sums = np.array([(steps["reward"].sum(), steps["first"].sum()) for steps in Demonstrations(out).steps.shards()])
    return float(sums[:, 0].sum() / sums[:, 1].sum())


def captions_by(function: CaptionFunction, count: int, method: Method, out: Path) -> list[FrameCaption]:
    code = {CODE: {"the captioner": code_fingerprint(function)}}
    stage = Workspace(out).stage("asked-captions", frames=count, seed=method.seed, **code)
    with stage.open(demonstrations=method.data.frames.digest()) as folder:
        return asked_captions(function, method.data.frames, count, method.seed, folder)


def sources_of(
    method: Method, captions: Sequence[FrameCaption], agent: AgentConfig, config: CaptionerConfig, out: Path
) -> tuple[Speaker | None, Sequence[FrameCaption]]:
    """As `agent.caption_source` asks: a captioner that has learned from the captions, and those to read as written."""
    if agent.caption_source == "written":
        return None, captions
    settings = {"captioning": config, "seed": method.seed}
    stage = Workspace(out).stage("captioner", **settings, **own_code(settings))
    speaker = method.speaker(method.captioner(stage, config, captions, {"seed": method.seed}), InnerSpeechConfig())
    return speaker, captions if agent.caption_source == "both" else ()


def speaker_of_captions(captions: Sequence[FrameCaption], data: Demonstrations) -> Speaker:
    return Speaker("file", fingerprint(captions), partial(inner_speech.from_captions, captions, data.frames))


def speaker_of(captioner: str | Path | CaptionFunction, method: Method) -> Speaker:
    data = method.data
    if callable(captioner):
        return Speaker(
            "function", code_fingerprint(captioner), partial(inner_speech.from_function, captioner, data.frames)
        )
    if Path(captioner).is_file():
        return speaker_of_captions(read_captions_of_frames(Path(captioner), data), data)
    return method.speaker(TrainedCaptioner.load(Path(captioner)), InnerSpeechConfig())


def clone(
    method: Method,
    out: Path,
    config: AgentConfig,
    speaker: Speaker | None,
    extra_losses: ExtraLosses | None = None,
    held_out: tuple[str, ...] = (),
    novel_captions: int | None = None,
    written: Sequence[FrameCaption] = (),
    captioning: CaptionerConfig = CaptionerConfig(),
) -> None:
    """`held_out` and `novel_captions` are what an audit found, for the agent's card.

    The agent reads any `written` captions itself, and draws those with rare words as `captioning` says.
    """
    data, seed = method.data, method.seed
    config = config if speaker or written else under_condition(config, CONDITIONS["bc"])
    if not extra_losses or config.losses.weights:
        check_losses(config, "the agent")
    check_network(config.network, data.frames.row_shape[1::-1])
    check_batches({"agent": config}, jax.device_count())
    is_function, code = speaker and speaker.kind == "function", own_code({"agent": config}).get(CODE, {})
    code |= {"the captioner": speaker.identity} if speaker and is_function else {}
    stage = Workspace(out).stage(
        "",
        agent=config,
        seed=seed,
        frames=len(data),
        captioner=speaker and (speaker.kind if is_function else speaker.identity),
        extra_losses=sorted((name, weight) for name, (weight, _) in (extra_losses or {}).items()),
        held_out=held_out,
        **({CODE: code} if code else {}),
    )
    origin = Origin(None, held_out, novel_captions, seed, condition_of(config.losses).name, speaker and speaker.kind)
    with stage.open(demonstrations=data.digest()):
        speech = speaker.write(out / "inner-speech") if speaker else None
    texts = [caption.text for caption in written]
    words = (Vocabulary.from_texts(texts), token_length(texts)) if written else (None, 2)
    vocabulary, length = words if speech is None else inner_speech.words_of(speech)
    model = blank_agent(config, data, origin, vocabulary, length, method.held_back)
    drawn = written_captions(model, captioning, [caption.frame for caption in written], texts) if written else None
    method.agent(stage, config, model, speech, extra_losses, drawn)


def train_agent(
    demonstrations: str | Path,
    out: str | Path,
    config: AgentConfig = AgentConfig(),
    *,
    captioner: str | Path | CaptionFunction | None = None,
    captioned_frames: int | None = None,
    extra_losses: ExtraLosses | None = None,
    seed: int = 0,
    runtime: Runtime = Runtime(),
) -> None:
    """Leaves an agent for `load_agent` in `out`, or goes on with the training begun there.

    With a `captioner`, the agent also learns from inner speech. It is a trained captioner's folder, a file of captions
    of these frames, or a function from a NumPy batch of images to a list of strings. With `captioned_frames`,
    the function is asked for only so many, and a captioner learns from those. `extra_losses` maps a name to a
    weight and a function or Flax module of `(bound agent, percept, batch, key)`.
    """
    check_settings(config, "agent")
    check_settings(runtime, "runtime")
    seed = validated(Seed, seed, "seed")
    method = Method(Demonstrations(find_demonstrations(Path(demonstrations))), seed, runtime)
    out, count = local_folder(out), validated(Count | None, captioned_frames, "captioned_frames")
    if count and not callable(captioner):
        raise InputError("captioned_frames is for a captioner that is a function. Leave it out.")
    captioning = preset("transfer").captioner
    if count and callable(captioner):
        captions = captions_by(captioner, count, method, out / "captioning")
        speaker, written = sources_of(method, captions, config, captioning, out / "captioning")
    else:
        speaker, written = None if captioner is None else speaker_of(captioner, method), ()
    clone(method, out, config, speaker, extra_losses, written=written, captioning=captioning)
