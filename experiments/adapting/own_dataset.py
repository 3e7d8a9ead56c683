"""The method on a user's files: a dataset, and captions of some of its frames."""

import itertools
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ...data.caption_tables import read_captions_of_frames
from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.files import write_document
from ...data.frame_captions import FrameCaption, write_frame_captions
from ...data.holding_back import held_back_episodes
from ...data.importing import Dataset, import_dataset
from ...data.own_code import resolve
from ...data.phrases import is_named, plain
from ...data.shards import file_digest
from ...data.table import Table
from ...data.vocabulary import space_characters, token_length
from ...legacy.migrate import read_current
from ..config.checks import check_losses
from ..config.conditions import CONDITIONS
from ..config.schema import DatasetConfig, Runtime, under_condition
from ..config.settings import fingerprint
from ..datasets.audit import audit_notes, audit_texts, check_instructed
from ..runtime import hosts
from ..runtime.progress import progress, say
from ..runtime.sharding import check_batches
from ..runtime.workspace import STAGE_FILE, Workspace, locked
from ..training.initializing import check_network
from ..training.inner_speech import CaptionFunction, words_of
from ..training.method import Method, Speaker
from .cloning import captions_by, clone, sources_of, speaker_of, speaker_of_captions


def imported(dataset: Dataset, out: Path) -> Demonstrations:
    """The dataset as demonstrations in `out`, imported first if they are not there."""
    (cameras, text, states, _), is_part = dataset.parts, len(dataset.chosen) < len(dataset.numbers)
    taken: dict[str, Any] = {
        "cameras": cameras,
        "text": text,
        "states": states,
        "episodes": dataset.chosen if is_part else (),
    }
    taken |= {"actions": [field.name for field in dataset.fields]}
    stage = Workspace(out).stage("demonstrations", dataset=dataset.name, **taken, height=dataset.height)

    def take() -> None:
        if not has_demonstrations(stage.folder):
            with progress("Importing frames", dataset.steps) as advance:
                import_dataset(dataset, stage.folder, say, advance)

    def forget_unfinished() -> None:
        """An import that stopped starts afresh, so that the user may mend the dataset or choose another part."""
        record = stage.folder / STAGE_FILE
        if record.exists() and not has_demonstrations(stage.folder) and "dataset" in read_current(record)["settings"]:
            shutil.rmtree(stage.folder)

    hosts.on_leader(forget_unfinished)
    with stage.open(dataset=fingerprint(list(map(file_digest, dataset.files())))):
        hosts.on_leader(take)
    return Demonstrations(stage.folder)


def _check_count(word: str, count: int, wanted: int | None) -> None:
    if wanted is None and not count:
        raise InputError(
            f"No caption names {word!r}, so the agent could not learn it. Spell it as the captions do. "
            "For the control without such captions, give --novel-captions 0."
        )
    if wanted not in (None, count):
        raise InputError(f"{count:,} captions name {word!r}, and --novel-captions is {wanted:,}.")


def _audit(
    dataset: Dataset, data: Demonstrations, captions: Sequence[FrameCaption] | None, config: DatasetConfig
) -> dict[str, int]:
    """Stops if any text of the dataset has a held-out word. Returns how many captions have each, if any are given."""
    counts, findings, notes = {}, [], dict.fromkeys(dataset.notes() if config.held_out else ())
    token_length([*data.texts, *(caption.text for caption in captions or ())])  # refuses what no learner could read
    for word in config.held_out:
        if not plain(word):
            raise InputError(f"--held-out has {word!r}, which is no word.")
        audit_texts(data, word, is_named, config.unrelated, "name it with --unrelated")
        audit_notes(notes, word, config.unrelated)
        check_instructed(data, word)
        findings.append(f"Audit: no instruction, answer or annotation names {word!r}.")
        if captions is not None:
            counts[word] = sum(is_named(word, caption.text) for caption in captions)
            _check_count(word, counts[word], config.novel_captions)
            findings[-1] += f" {counts[word]:,} of {len(captions):,} captions do."
    for finding in findings:
        say(finding)
    return counts


def _store_audit(data: Demonstrations, captions: Sequence[FrameCaption] | None, counts: dict, out: Path) -> None:
    """Only beside a finished agent, so that a run that is refused rewrites nothing."""
    report: dict[str, Any] = {"frames": len(data), "captions": None if captions is None else len(captions)}
    write_document(out / "audit.json", report | {"held_out": {word: {"captions": n} for word, n in counts.items()}})
    if captions:  # for `explain`
        write_frame_captions(out / "captions", captions, "given")


def _split(names: Sequence[str]) -> tuple[str, ...]:
    """`--held-out ring,dot` is two words. As one phrase, it would pass any audit."""
    return tuple(
        dict.fromkeys(
            part.strip() for name in names for part in re.split("[,;/|，、]", name) if part or not plain(name)
        )
    )


def _audited(speaker: Speaker, config: DatasetConfig) -> Speaker:
    """A captioner or a function has no captions to count, so its inner speech shows whether it knows a word."""

    def write(folder: Path) -> Table:
        speech = speaker.write(folder)
        known = " ".join(words_of(speech)[0].words)
        for word in config.held_out:
            says = is_named(word, known) or all(is_named(part, known) for part in space_characters(plain(word)).split())
            if says != (config.novel_captions != 0):
                raise InputError(
                    f"The captioner {'can say' if says else 'never says'} {word!r}. Spell it as the captioner does, "
                    "and give --novel-captions 0 only for the control, whose captioner does not know it."
                )
        return speech

    return speaker._replace(write=write)


def _given_captioner(name: str | None) -> Path | CaptionFunction | None:
    if name and ":" in name and not Path(name).exists():
        if not callable(function := resolve(name, "--captioner")):
            raise InputError(f"--captioner is {name}, which is no function.")
        return function
    return Path(name) if name else None


def train_on_dataset(dataset: Dataset, config: DatasetConfig, out: Path, runtime: Runtime) -> Path:
    """Does the stages that `out` still lacks, and returns the agent's folder."""
    given, config = _given_captioner(config.captioner), replace(config, held_out=_split(config.held_out))
    caption_file = given if isinstance(given, Path) and given.is_file() else config.captions
    if caption_file and not caption_file.is_file():
        raise InputError(f"{caption_file} is not a file.")
    if config.captioned_frames and not callable(given):
        raise InputError("--captioned-frames is for a --captioner that is a function. Leave it out.")
    check_losses(
        config.agent if given or caption_file else under_condition(config.agent, CONDITIONS["bc"]), "the agent"
    )
    check_batches({"agent": config.agent, "captioning": config.captions and config.captioning}, jax.device_count())
    with locked(out):
        data = imported(dataset, out)
        for network in (config.agent.network, config.captioning.network):
            check_network(network, data.frames.row_shape[1::-1])
        captions = read_captions_of_frames(caption_file, data, config.encoding, say) if caption_file else None
        method = Method(data, config.seed, runtime)
        if callable(given) and config.captioned_frames:
            captions = captions_by(given, config.captioned_frames, method, out)
        counts = _audit(dataset, data, captions, config)
        method = replace(method, held_back=held_back_episodes(data, captions or (), config.held_out))
        is_kept = np.isin([caption.frame for caption in captions or ()], data.rows_without(method.held_back))
        kept = list(itertools.compress(captions or (), is_kept))
        say(f"{len(method.held_back):,} episodes and {(~is_kept).sum():,} captions are held back from training.")
        speaker: Speaker | None = None
        written: Sequence[FrameCaption] = ()
        if captions and (config.captions or config.captioned_frames):
            speaker, written = sources_of(method, kept, config.agent, config.captioning, out)
        elif captions:
            speaker = speaker_of_captions(kept, data)
        elif given:
            speaker = _audited(speaker_of(given, method), config)
        held_out, novel = tuple(map(plain, config.held_out)), max(counts.values(), default=None)
        clone(method, out / "agent", config.agent, speaker, None, held_out, novel, written, config.captioning)
        hosts.on_leader(lambda: _store_audit(data, captions, dict.fromkeys(config.held_out) | counts, out))
    return out / "agent"
