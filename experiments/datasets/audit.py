"""Checks the data for anything that would make a zero-shot result not zero-shot."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...data.demonstrations import TEXT_FIELDS, Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...envs.domain import Domain
from .collection import scenes_of


class Leak(InputError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"The audit found a leak, so the run stops: {finding}")


def audit_texts(demonstrations: Demonstrations, word: str, names: Callable[[str, str], bool]) -> None:
    """No instruction or answer may name `word`."""
    for field in TEXT_FIELDS:
        for text in demonstrations.texts_in(field):
            if names(word, text):
                raise Leak(f"a demonstration in {demonstrations.folder} names the {word}: {text!r}.")


def audit_demonstrations(domain: Domain, demonstrations: Demonstrations, word: str) -> float | None:
    """Nor may a step act on it. Returns the share of frames that show it, if the domain can tell."""
    audit_texts(demonstrations, word, domain.names)
    scenes, shown = scenes_of(demonstrations.folder), []
    for start, rows in zip(scenes.starts, scenes.shards(), strict=False):
        for role, flags in domain.involves(word, rows).items():
            if len(found := np.flatnonzero(flags)):
                raise Leak(f"step {start + found[0]} of {demonstrations.folder} {role} the {word}.")
        if (in_view := domain.shows(word, rows)) is not None:
            shown.append(np.count_nonzero(in_view))
    return sum(shown) / len(scenes) if shown else None


def audit_count(domain: Domain, texts: Sequence[str], word: str, novel: int) -> None:
    if (count := sum(domain.names(word, text) for text in texts)) != novel:
        raise Leak(f"{count} captions name the {word}, and exactly {novel} should.")


def audit(
    domain: Domain,
    demonstrations: Demonstrations,
    captions: Sequence[FrameCaption],
    held_out: Sequence[str],
    novel: int,
) -> dict[str, Any]:
    """Raises `Leak`, or returns what was checked."""
    words = {}
    for word in held_out:
        words[word] = {"captions": novel, "share_of_frames_in_view": audit_demonstrations(domain, demonstrations, word)}
        audit_count(domain, [caption.text for caption in captions], word, novel)
    for caption, found in zip(captions, checksums(demonstrations.frames, [c.frame for c in captions]), strict=True):
        if not 0 <= caption.frame < len(demonstrations) or found != caption.checksum:
            raise Leak(f"the caption {caption.text!r} is of a frame that is not in {demonstrations.folder}.")
    return {"frames": len(demonstrations), "captions": len(captions), "held_out": words}
