"""A user's dataset and captions, as a source for the method."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jax

from ...data.caption_tables import read_captions_of_frames
from ...data.errors import InputError
from ...data.files import write_document
from ...data.frame_captions import write_frame_captions
from ...data.importing import Dataset
from ...data.own_code import resolve
from ...data.phrases import is_named, plain
from ...data.table import Table
from ...data.vocabulary import space_characters
from ..config.checks import check_losses
from ..config.conditions import CONDITIONS
from ..config.schema import DatasetConfig, Runtime, under_condition
from ..config.settings import fingerprint
from ..datasets.audit import Rules
from ..pipeline.method import run
from ..pipeline.source import Source, Speaker
from ..runtime import hosts
from ..runtime.progress import say
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace, locked
from ..training.initializing import check_network
from ..training.inner_speech import CaptionFunction, words_of
from .cloning import captions_by, given_speaker, planned
from .imports import imported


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


def _store_audit(source: Source, out: Path) -> None:
    """Only beside a finished agent, so that a run that is refused rewrites nothing."""
    write_document(out / "audit.json", source.audited.report)
    if source.captions:  # for `explain`
        write_frame_captions(out / "captions", source.captions, "given")
    elif (out / "captions" / "captions.json").exists():
        shutil.rmtree(out / "captions")


def train_on_dataset(dataset: Dataset, config: DatasetConfig, out: Path, runtime: Runtime) -> Path:
    """Brings `out` up to date with the dataset and the captions, and returns the agent's folder."""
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
        data = imported(dataset, out, beside=caption_file.parent if caption_file else None)
        for network in (config.agent.network, config.captioning.network):
            check_network(network, data.frames.row_shape[1::-1])
        captions = read_captions_of_frames(caption_file, data, config.encoding, say) if caption_file else None
        if callable(given) and config.captioned_frames:
            asking = Workspace(out, data=data.digest())
            captions, given = captions_by(given, config.captioned_frames, data, config.seed, asking), None
        notes = tuple(dict.fromkeys(dataset.notes())) if config.held_out else ()
        rules = Rules(config.held_out, config.novel_captions, config.unrelated, notes)
        source = Source(data, captions, rules, holds_back=True)
        speaker = given_speaker(given, source.audited, config.seed) if given else None
        if speaker and not captions:
            speaker = _audited(speaker, config)
        workspace = Workspace(out, data=fingerprint([data.digest(), captions]))
        run(source, *planned(source, speaker, config.agent, config.captioning, config.seed, workspace), runtime)
        hosts.on_leader(lambda: _store_audit(source, out))
    return out / "agent"
