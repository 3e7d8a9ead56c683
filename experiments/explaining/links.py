"""What is measured of a word at each link. A figure is None where it cannot be known."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...data.vocabulary import split_words
from ...envs.examiner import Played
from ...envs.types import OUTCOMES, SUCCESS
from .evidence import Evidence, Sample

POINTS = 0.5  # the heat from which a word counts as pointing
ALWAYS, ELSEWHERE = 0.9, 0.5  # the shares of its captions, and of the others, that make a word its companion
LEAST_FRAMES = 10  # for a share to mean something
OTHER_CAPTIONS = 5000

Link = dict[str, Any]


def _share(flags: Any, least: int = 1) -> float | None:
    return float(np.mean(flags)) if len(flags) >= least else None


def captions_link(evidence: Evidence, word: str) -> Link:
    if evidence.captions is None:
        return {"count": None, "always_with": [], "true": None}
    own = [caption for caption in evidence.captions if evidence.names(word, caption.text)]
    others = [c.text for c in evidence.captions[:OTHER_CAPTIONS] if not evidence.names(word, c.text)]
    beside, elsewhere = (
        Counter(each for text in texts for each in set(split_words(text))) for texts in ([c.text for c in own], others)
    )
    companions = [
        each
        for each, count in sorted(beside.items())
        if count >= ALWAYS * len(own) and elsewhere[each] <= ELSEWHERE * len(others) and each not in split_words(word)
    ]
    shown = evidence.shown_in(word, [caption.frame for caption in own[:OTHER_CAPTIONS]])
    return {"count": len(own), "always_with": companions, "true": None if shown is None else _share(shown)}


def speech_link(evidence: Evidence, word: str) -> Link:
    """Each sample of a frame's inner speech counts once."""
    shown = evidence.trained.in_view(word)
    pairs = [
        (evidence.names(word, text), is_shown)
        for texts, is_shown in zip(evidence.trained.said, shown, strict=True)
        for text in texts
    ]
    says, shows = np.array(pairs, bool).reshape(-1, 2).T
    return {
        "said": _share(says),
        "in_view": _share(shown) if evidence.domain else None,
        "precision": _share(shows[says]) if evidence.domain else None,
        "recall": _share(says[shows]) if evidence.domain or evidence.captions is not None else None,
    }


def _beside(evidence: Evidence, word: str) -> set[str]:
    """The words that ever stand next to it, as a colour does. They may rightly point where it does."""
    texts = {*evidence.data.texts, *(caption.text for caption in (evidence.captions or ())[:OTHER_CAPTIONS])}
    pairs = (pair for text in texts for pair in itertools.pairwise(split_words(text)))
    return {each for pair in pairs if not set(pair).isdisjoint(split_words(word)) for each in pair}


def _places(evidence: Evidence, word: str, heats: Mapping[str, np.ndarray]) -> Link:
    """Where it peaks when it points: how often in its one commonest cell, and how often where another word does."""
    flat = {name: heat.reshape(len(heat), -1) for name, heat in heats.items()}
    points = {name: heat.max(axis=1) >= POINTS for name, heat in flat.items()}
    cells, own, beside = (
        {name: heat.argmax(axis=1) for name, heat in flat.items()},
        points[word],
        _beside(evidence, word),
    )
    commonest = np.bincount(cells[word][own], minlength=1).argmax()
    shared = {
        other: _share((points[other] & (cells[other] == cells[word]))[own], LEAST_FRAMES)
        for other in heats
        if other != word and beside.isdisjoint(split_words(other))
    }
    return {
        "same_cell": _share(cells[word][own] == commonest, LEAST_FRAMES),
        "cell_shared_with": {other: share for other, share in shared.items() if share is not None},
        "covered": float((flat[word] >= POINTS).mean()),
    }


def grounding_link(evidence: Evidence, sample: Sample, word: str, heats: Mapping[str, np.ndarray] | None) -> Link:
    """How often it points at something: in frames with its own object, in those without, and there by other objects."""
    if heats is None:
        unknown = dict.fromkeys(("in_view", "out_of_view", "same_cell", "covered"))
        return unknown | {"frames_in_view": 0, "by_object": {}, "cell_shared_with": {}}
    points, own = heats[word].max(axis=(1, 2)) >= POINTS, sample.in_view(word)
    objects = evidence.domain.words if evidence.domain else evidence.words
    frames = {other: own if other == word else sample.in_view(other) & ~own for other in objects}
    return {
        "frames_in_view": int(own.sum()),
        "in_view": _share(points[own]),
        "out_of_view": _share(points[~own], LEAST_FRAMES),
        "by_object": {other: _share(points[rows], LEAST_FRAMES) for other, rows in frames.items()},
        **_places(evidence, word, heats),
    }


def policy_link(episodes: Sequence[Played], change: float | None) -> Link:
    """How the episodes ended in which the instruction pointed at something. `change` is from `Replay.changes`."""
    outcomes = [episode.ending.outcome for episode in episodes]
    pointed = [each.ending.outcome for each in episodes if each.ending.outcome and each.peak_heat >= POINTS]
    return {
        "episodes": len(episodes),
        "success": _share([outcome == OUTCOMES[SUCCESS] for outcome in outcomes]) if all(outcomes) else None,
        "endings_where_it_pointed": dict(Counter(pointed)),
        "action_change": change,
    }
