"""What is measured of a word at each link. A figure is None where it cannot be known."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...data.vocabulary import split_words
from ...envs.types import OUTCOMES, SUCCESS
from .evidence import Evidence
from .watching import Watched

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
    shown = evidence.in_view(word)
    pairs = [
        (evidence.names(word, text), is_shown)
        for texts, is_shown in zip(evidence.said, shown, strict=True)
        for text in texts
    ]
    says, shows = np.array(pairs, bool).reshape(-1, 2).T
    return {
        "said": _share(says),
        "in_view": _share(shown) if evidence.domain else None,
        "precision": _share(shows[says]) if evidence.domain else None,
        "recall": _share(says[shows]) if evidence.domain or evidence.captions is not None else None,
    }


def grounding_link(evidence: Evidence, word: str, heat: np.ndarray | None) -> Link:
    """How often it points at something: in frames with its own object, in those without, and there by other objects."""
    if heat is None:
        return {"in_view": None, "out_of_view": None, "by_object": {}}
    points, own = heat.max(axis=(1, 2)) >= POINTS, evidence.in_view(word)
    objects = evidence.domain.words if evidence.domain else evidence.words
    frames = {other: own if other == word else evidence.in_view(other) & ~own for other in objects}
    by_object = {other: _share(points[rows], LEAST_FRAMES) for other, rows in frames.items()}
    return {"in_view": _share(points[own]), "out_of_view": _share(points[~own], LEAST_FRAMES), "by_object": by_object}


def policy_link(episodes: Sequence[Watched]) -> Link:
    """How the episodes ended in which the instruction pointed at something."""
    judged = [episode for episode in episodes if episode.outcome]
    pointed = [episode.outcome for episode in judged if max(heat.max() for heat in episode.heat) >= POINTS]
    return {
        "episodes": len(episodes),
        "success": _share([episode.outcome == OUTCOMES[SUCCESS] for episode in judged]) if judged == episodes else None,
        "endings_where_it_pointed": dict(Counter(pointed)),
    }
