"""The method on a user's files: a Minari dataset, and captions of some of its frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.files import write_document
from ...data.frame_captions import FrameCaption
from ...data.minari_import import dataset_digest, import_dataset, layout_of, open_dataset
from ...data.phrases import is_named, plain
from ..config.checks import own_code
from ..config.schema import CaptionerConfig, Runtime
from ..config.settings import fingerprint
from ..datasets.audit import audit_texts
from ..runtime import hosts
from ..runtime.progress import say
from ..runtime.workspace import Workspace
from ..training.learners import captioner_of_frames


def imported(name: str, image_key: str | None, text_key: str | None, out: Path) -> Demonstrations:
    """The dataset as demonstrations in `out`, imported first if they are not there."""
    dataset = open_dataset(name)
    layout = layout_of(dataset, image_key, text_key)
    stage = Workspace(out).stage("demonstrations", dataset=dataset.id, steps=int(dataset.total_steps), layout=layout)
    with stage.open(dataset=fingerprint(dataset_digest(dataset))) as folder:
        hosts.on_leader(lambda: None if has_demonstrations(folder) else import_dataset(dataset, layout, folder, say))
    return Demonstrations(folder)


def audit_dataset(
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


def captioner_of_dataset(
    data: Demonstrations,
    captions: Sequence[FrameCaption],
    config: CaptionerConfig,
    seed: int,
    out: Path,
    runtime: Runtime,
) -> Path:
    """Trains a captioner in `out` unless it is there, and returns its folder."""
    stage = Workspace(out).stage("captioner", captioning=config, seed=seed, **own_code({"captioning": config}))
    with stage.open(captions=fingerprint(captions), frames=data.frames.digest()) as folder:
        captioner_of_frames(config, seed, data.frames, captions, {"seed": seed}, None, folder, runtime)
    return folder
