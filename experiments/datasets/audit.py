"""Checks the data for anything that would make a zero-shot result not zero-shot."""

import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ...data.demonstrations import TEXT_FIELDS, Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...data.phrases import is_named, near_matches, plain
from ...data.vocabulary import split_tokens
from ...envs.domain import Domain
from .collection import scenes_of

DOMAIN_WAY_ON = "list it in the domain's `unrelated`"


class Leak(InputError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"The audit found a leak, so the run stops: {finding}")


def _check_near_matches(texts: Iterable[str], word: str, unrelated: Collection[str] | None, way_on: str) -> None:
    allowed = set(map(plain, unrelated or ()))
    for text in () if unrelated is None else texts:
        for near in near_matches(word, text):
            if allowed.isdisjoint((near, *near.split())):
                raise Leak(f"{near!r} in {text!r} may be the {word}. If it is another word, {way_on}.")


def audit_texts(
    demonstrations: Demonstrations,
    word: str,
    names: Callable[[str, str], bool],
    unrelated: Collection[str] | None,
    way_on: str = DOMAIN_WAY_ON,
) -> None:
    """No instruction or answer may name `word`, or have a word near it that is not known to be `unrelated`."""
    texts = list(dict.fromkeys(text for field in TEXT_FIELDS for text in demonstrations.texts_in(field)))
    for text in texts:
        if names(word, text):
            raise Leak(f"a demonstration in {demonstrations.folder} names the {word}: {text!r}.")
    _check_near_matches(texts, word, unrelated, way_on)


def audit_notes(notes: Iterable[tuple[str, str]], word: str, unrelated: Collection[str]) -> None:
    """A dataset's subtasks, annotations and remarks tell what an episode was about, though no learner reads them."""
    for name, text in notes:
        if is_named(word, text):
            raise Leak(
                f"the dataset's {name} has {text[:200]!r}, so an episode may be about the {word}. Take the others "
                f"with --episodes. If that text only says what is in view, give --leave-out {shlex.quote(name)}."
            )
        _check_near_matches([text], word, unrelated, "name it with --unrelated")


def check_instructed(demonstrations: Demonstrations, word: str) -> None:
    """Where text is all that can be audited, an episode without any could be about anything."""
    has_words = np.array([bool(split_tokens(text)) for text in demonstrations.texts])
    heard = np.concatenate([has_words[steps["text"]] for steps in demonstrations.steps.shards()])
    starts = demonstrations.starts()
    if len(blank := np.flatnonzero(~np.logical_or.reduceat(heard, starts))):
        raise InputError(
            f"{len(blank):,} of {len(starts):,} episodes have an empty instruction, such as episode {blank[0]}, "
            f"so the audit cannot tell whether they are about the {word}. Give them instructions, or remove them."
        )


def audit_demonstrations(domain: Domain, demonstrations: Demonstrations, word: str) -> float | None:
    """Nor may a step act on it. Returns the share of frames that show it, if the domain can tell."""
    audit_texts(demonstrations, word, domain.names, domain.unrelated)
    scenes, shown = scenes_of(demonstrations.folder), []
    if not domain.involves(word, scenes.take([0])):
        check_instructed(demonstrations, word)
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
    _check_near_matches(
        (text for text in set(texts) if not domain.names(word, text)), word, domain.unrelated, DOMAIN_WAY_ON
    )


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
