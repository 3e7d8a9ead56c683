"""The method on a user's files: a Minari dataset, and captions of some of its frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.files import write_document
from ...data.frame_captions import FrameCaption, read_captions_of_frames
from ...data.minari_import import dataset_digest, import_dataset, layout_of, open_dataset
from ...data.own_code import resolve
from ...data.phrases import is_named, plain
from ..config.checks import check_losses, own_code
from ..config.conditions import CONDITIONS
from ..config.schema import DatasetConfig, InnerSpeechConfig, Runtime, under_condition
from ..config.settings import fingerprint
from ..datasets.audit import audit_texts
from ..runtime import hosts
from ..runtime.progress import say
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace, locked
from ..training.initializing import check_own_parts
from ..training.inner_speech import CaptionFunction
from ..training.method import Method, Speaker
from .cloning import clone, speaker_of, speaker_of_captions


def imported(name: str, image_key: str | None, text_key: str | None, out: Path) -> Demonstrations:
    """The dataset as demonstrations in `out`, imported first if they are not there."""
    dataset = open_dataset(name)
    layout = layout_of(dataset, image_key, text_key)
    stage = Workspace(out).stage("demonstrations", dataset=dataset.id, steps=int(dataset.total_steps), layout=layout)
    with stage.open(dataset=fingerprint(dataset_digest(dataset))) as folder:
        hosts.on_leader(lambda: None if has_demonstrations(folder) else import_dataset(dataset, layout, folder, say))
    return Demonstrations(folder)


def _audit(
    data: Demonstrations, captions: Sequence[FrameCaption] | None, held_out: Sequence[str], out: Path
) -> dict[str, int]:
    """Stops if an instruction or answer has a held-out word. Returns how many captions have each, if any are given."""
    counts = {}
    for word in held_out:
        if not plain(word):
            raise InputError(f"--held-out has {word!r}, which is no word.")
        audit_texts(data, word, is_named)
        finding = f"Audit: no instruction or answer names {word!r}."
        if captions is not None:
            counts[word] = sum(is_named(word, caption.text) for caption in captions)
            finding += f" {counts[word]:,} of {len(captions):,} captions do."
            finding += "" if counts[word] else " The agent cannot learn it: is it spelled as in the captions?"
        say(finding)
    report: dict[str, Any] = {"frames": len(data), "captions": None if captions is None else len(captions)}
    report["held_out"] = {word: {"captions": counts.get(word)} for word in held_out}
    hosts.on_leader(lambda: write_document(out / "audit.json", report))
    return counts


def _trained_speaker(method: Method, captions: Sequence[FrameCaption], config: DatasetConfig, out: Path) -> Speaker:
    settings = {"captioning": config.captioning, "seed": config.seed}
    stage = Workspace(out).stage("captioner", **settings, **own_code(settings))
    captioner = method.captioner(stage, config.captioning, captions, {"seed": config.seed})
    return method.speaker(captioner, InnerSpeechConfig())


def _given_captioner(name: str | None) -> Path | CaptionFunction | None:
    if name and ":" in name and not Path(name).exists():
        if not callable(function := resolve(name, "--captioner")):
            raise InputError(f"--captioner is {name}, which is no function.")
        return function
    return Path(name) if name else None


def train_on_dataset(dataset: str, config: DatasetConfig, out: Path, runtime: Runtime) -> Path:
    """Does the stages that `out` still lacks, and returns the agent's folder."""
    given = _given_captioner(config.captioner)
    caption_file = given if isinstance(given, Path) and given.is_file() else config.captions
    if caption_file and not caption_file.is_file():
        raise InputError(f"{caption_file} is not a file.")
    check_losses(
        config.agent if given or caption_file else under_condition(config.agent, CONDITIONS["bc"]), "the agent"
    )
    check_batches({"agent": config.agent, "captioning": config.captions and config.captioning}, jax.device_count())
    with locked(out):
        data = imported(dataset, config.image_key, config.text_key, out)
        check_own_parts(config.agent.network, data.frames.row_shape[1::-1])
        captions = read_captions_of_frames(caption_file, data, config.encoding) if caption_file else None
        counts = _audit(data, captions, config.held_out, out)
        method = Method(data, config.seed, runtime)
        speaker: Speaker | None = None
        if captions and config.captions:
            speaker = _trained_speaker(method, captions, config, out)
        elif captions:
            speaker = speaker_of_captions(captions, data)
        elif given:
            speaker = speaker_of(given, method)
        held_out, novel = tuple(map(plain, config.held_out)), max(counts.values(), default=None)
        clone(method, out / "agent", config.agent, speaker, None, held_out, novel)
    return out / "agent"
