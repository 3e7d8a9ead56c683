"""Demonstrations of any world, and one agent from any demonstrations: outside the experiment."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ...agents.extra_losses import ExtraLosses
from ...data.caption_tables import read_captions_of_frames
from ...data.demonstrations import Demonstrations, find_demonstrations
from ...data.errors import InputError
from ...data.fingerprints import code_fingerprint
from ...data.frame_captions import FrameCaption
from ...data.phrases import plain
from ...data.places import local_folder
from ...data.ranges import Count, Seed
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
from ..config.settings import fingerprint, validated
from ..datasets.asking import asked_captions
from ..datasets.audit import Rules, audit
from ..datasets.collection import collect
from ..datasets.domains import as_collected, played_by_people
from ..pipeline.method import Recipe, Stages, run, speaker_of
from ..pipeline.source import Audited, Source, Speaker
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace
from ..training import inner_speech
from ..training.initializing import check_network
from ..training.inner_speech import CaptionFunction
from ..training.models import TrainedCaptioner
from ..training.origin import Origin


def collect_demonstrations(
    world: Any, out: str | Path, config: DemonstrationConfig | None = None, *, seed: int = 0
) -> float:
    """Stores background episodes of a house's `World` or of any `Domain` in `out`. Returns their mean return.

    In the house that is the share that succeed. Without a config, the house holds out the drum, and a domain nothing.
    """
    out, seed = local_folder(out), validated(Seed, seed, "seed")
    if config:
        check_settings(config, "demonstrations")
    domain, config, settings, inputs = as_collected(world, config)
    extra, played = played_by_people(domain, config)
    with Workspace(out).stage("", demonstrations=config, seed=seed, **settings).open(**inputs, **played):
        collect(domain, config, seed, out, extra=extra)
    audit(data := Demonstrations(out), None, Rules(config.held_out, domain=domain))
    sums = np.array([(steps["reward"].sum(), steps["first"].sum()) for steps in data.steps.shards()])
    return float(sums[:, 0].sum() / sums[:, 1].sum())


def captions_by(
    function: CaptionFunction, count: int, data: Demonstrations, seed: int, workspace: Workspace
) -> list[FrameCaption]:
    code = {CODE: {"the captioner": code_fingerprint(function)}}
    stage = workspace.stage("asked-captions", frames=count, seed=seed, **code)
    with stage.open(demonstrations=data.frames.digest()) as folder:
        return asked_captions(function, data.frames, count, seed, folder)


def given_speaker(given: Path | CaptionFunction, data: Audited, seed: int) -> Speaker:
    """A function, a trained captioner's folder, or a file, whose captions are those of `data`."""
    frames = data.demonstrations.frames
    if callable(given):
        return Speaker("function", None, partial(inner_speech.from_function, given, frames), code_fingerprint(given))
    if given.is_file():
        return Speaker("file", fingerprint(data.captions), partial(inner_speech.from_captions, data.captions, frames))
    return speaker_of(TrainedCaptioner.load(given), data, InnerSpeechConfig(), seed)


def planned(
    source: Source,
    speaker: Speaker | None,
    config: AgentConfig,
    captioning: CaptionerConfig,
    seed: int,
    workspace: Workspace,
    extra_losses: ExtraLosses | None = None,
    names: tuple[str, str] = ("agent", "captioner"),
) -> tuple[Recipe, Stages]:
    """For an agent that reads the `speaker` if there is one, and otherwise any captions as its config says."""
    data, report = source.demonstrations, source.audited.report
    config = config if speaker or source.captions else under_condition(config, CONDITIONS["bc"])
    if not extra_losses or config.losses.weights:
        check_losses(config, "the agent")
    check_network(config.network, data.frames.row_shape[1::-1])
    check_batches({"agent": config}, jax.device_count())
    reads: Any = "inner-speech" if speaker else config.caption_source if source.captions else "nothing"
    trains_one = not speaker and reads in ("inner-speech", "both")
    held_out, kind = tuple(map(plain, source.rules.held_out)), captioning.method if trains_one else None
    novel = max(
        (each["captions"] for each in report["held_out"].values() if each["captions"] is not None), default=None
    )
    origin = Origin(None, held_out, novel, seed, condition_of(config.losses).name, speaker.kind if speaker else kind)
    captioner = {"captioning": captioning, "seed": seed} if trains_one else {}
    settings = captioner | {"agent": config, "seed": seed, "frames": len(data), "held_out": held_out}
    settings["captioner"] = speaker and (speaker.identity or speaker.kind)
    settings["extra_losses"] = sorted((name, weight) for name, (weight, _) in (extra_losses or {}).items())
    code = own_code({"agent": config}).get(CODE, {}) | (
        {"the captioner": speaker.code} if speaker and speaker.code else {}
    )
    stages = Stages(
        workspace.stage(names[0], **settings, **({CODE: code} if code else {})),
        workspace.stage(names[1], **captioner, **own_code(captioner)) if captioner else None,
    )
    return Recipe(origin, config, reads, captioning, speaker=speaker, extra_losses=extra_losses), stages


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
    seed, data = validated(Seed, seed, "seed"), Demonstrations(find_demonstrations(Path(demonstrations)))
    out, count = local_folder(out), validated(Count | None, captioned_frames, "captioned_frames")
    given, captions = Path(captioner) if isinstance(captioner, str) else captioner, None
    if count and not callable(given):
        raise InputError("captioned_frames is for a captioner that is a function. Leave it out.")
    if count and callable(given):
        captions, given = captions_by(given, count, data, seed, Workspace(out / "captioning")), None
    elif isinstance(given, Path) and given.is_file():
        captions = read_captions_of_frames(given, data)
    source, captioning = Source(data, captions), preset("transfer").captioner
    speaker = given_speaker(given, source.audited, seed) if given else None
    names = "", "captioning/captioner"
    run(source, *planned(source, speaker, config, captioning, seed, Workspace(out), extra_losses, names), runtime)
