"""Checks the data for anything that would make a zero-shot result not zero-shot."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data.demonstrations import TEXT_FIELDS, Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...data.phrases import is_named, near_matches, plain
from ...data.vocabulary import split_tokens, token_length
from ...envs.domain import Domain
from ..runtime.progress import say
from .collection import scenes_of


class Leak(InputError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"The audit found a leak, so the run stops: {finding}")


class Rules(NamedTuple):
    """What makes a result zero-shot."""

    held_out: tuple[str, ...] = ()
    novel: int | None = None  # captions that must name each word: by default at least one
    unrelated: Collection[str] = ()  # words that only look like one of them
    notes: Sequence[tuple[str, str]] = ()  # the name and the text of all else that a dataset says of its episodes
    domain: Domain | None = None  # which knows its own words, and what each step acted on

    def names(self, word: str, text: str) -> bool:
        return self.domain.names(word, text) if self.domain else is_named(word, text)

    def check_near_matches(self, texts: Iterable[str], word: str) -> None:
        unrelated = self.domain.unrelated if self.domain else self.unrelated
        way_on = "list it in the domain's `unrelated`" if self.domain else "name it with --unrelated"
        allowed = set(map(plain, unrelated or ()))
        for text in () if unrelated is None else texts:
            for near in near_matches(word, text):
                if allowed.isdisjoint((near, *near.split())):
                    raise Leak(f"{near!r} in {text!r} may be the {word}. If it is another word, {way_on}.")


def _check_texts(demonstrations: Demonstrations, word: str, rules: Rules) -> None:
    """No instruction or answer may name `word`, or have a word near it that is not known to be unrelated."""
    texts = list(dict.fromkeys(text for field in TEXT_FIELDS for text in demonstrations.texts_in(field)))
    for text in texts:
        if rules.names(word, text):
            raise Leak(f"a demonstration in {demonstrations.folder} names the {word}: {text!r}.")
    rules.check_near_matches(texts, word)


def _check_notes(word: str, rules: Rules) -> None:
    """A dataset's subtasks, annotations and remarks tell what an episode was about, though no learner reads them."""
    for name, text in rules.notes:
        if is_named(word, text):
            raise Leak(
                f"the dataset's {name} has {text[:200]!r}, so an episode may be about the {word}. Take the others "
                f"with --episodes. If that text only says what is in view, give --leave-out {shlex.quote(name)}."
            )
        rules.check_near_matches([text], word)


def _check_instructed(demonstrations: Demonstrations, word: str) -> None:
    """Where text is all that can be audited, an episode without any could be about anything."""
    has_words = np.array([bool(split_tokens(text)) for text in demonstrations.texts])
    heard = np.concatenate([has_words[steps["text"]] for steps in demonstrations.steps.shards()])
    starts = demonstrations.starts()
    if len(blank := np.flatnonzero(~np.logical_or.reduceat(heard, starts))):
        raise InputError(
            f"{len(blank):,} of {len(starts):,} episodes have an empty instruction, such as episode {blank[0]}, "
            f"so the audit cannot tell whether they are about the {word}. Give them instructions, or remove them."
        )


def _check_steps(demonstrations: Demonstrations, word: str, domain: Domain | None) -> float | None:
    """No step may act on it. Returns the share of frames that show it, if a domain can tell."""
    if domain is None:
        _check_instructed(demonstrations, word)
        return None
    scenes, shown = scenes_of(demonstrations.folder), []
    if not domain.involves(word, scenes.take([0])):
        _check_instructed(demonstrations, word)
    for start, rows in zip(scenes.starts, scenes.shards(), strict=False):
        for role, flags in domain.involves(word, rows).items():
            if len(found := np.flatnonzero(flags)):
                raise Leak(f"step {start + found[0]} of {demonstrations.folder} {role} the {word}.")
        if (in_view := domain.shows(word, rows)) is not None:
            shown.append(np.count_nonzero(in_view))
    return sum(shown) / len(scenes) if shown else None


def _counted(texts: Sequence[str], word: str, rules: Rules) -> int:
    count = sum(rules.names(word, text) for text in texts)
    if rules.novel is None and not count:
        raise InputError(
            f"No caption names {word!r}, so the agent could not learn it. Spell it as the captions do. "
            "For the control without such captions, give --novel-captions 0."
        )
    if rules.novel not in (None, count):
        if rules.domain:
            raise Leak(f"{count} captions name the {word}, and exactly {rules.novel} should.")
        raise InputError(f"{count:,} captions name {word!r}, and --novel-captions is {rules.novel:,}.")
    if rules.domain:  # whose captions are synthetic, so a near match is a name that it failed to count
        rules.check_near_matches((text for text in set(texts) if not rules.names(word, text)), word)
    return count


def audit(demonstrations: Demonstrations, captions: Sequence[FrameCaption] | None, rules: Rules) -> dict[str, Any]:
    """Raises `Leak`, or returns what was checked."""
    texts, words = [caption.text for caption in captions or ()], dict[str, Any]()
    token_length({*demonstrations.texts, *texts})  # refuses what no learner could read
    for word in rules.held_out:
        if not plain(word):
            raise InputError(f"--held-out has {word!r}, which is no word.")
        _check_texts(demonstrations, word, rules)
        _check_notes(word, rules)
        in_view = _check_steps(demonstrations, word, rules.domain)
        words[word] = {"captions": None if captions is None else _counted(texts, word, rules)}
        words[word] |= {"share_of_frames_in_view": in_view} if rules.domain else {}
    rows = [caption.frame for caption in captions or ()]
    for caption, found in zip(captions or (), checksums(demonstrations.frames, rows), strict=True):
        if not 0 <= caption.frame < len(demonstrations) or found != caption.checksum:
            raise Leak(f"the caption {caption.text!r} is of a frame that is not in {demonstrations.folder}.")
    for word in () if rules.domain else words:
        count = "" if captions is None else f" {words[word]['captions']:,} of {len(texts):,} captions do."
        say(f"Audit: no instruction, answer or annotation names {word!r}.{count}")
    return {"frames": len(demonstrations), "captions": None if captions is None else len(texts), "held_out": words}
