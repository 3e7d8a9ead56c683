"""Whether the objects that a caption mentions are really in its frame."""

import re
from collections.abc import Sequence

import numpy as np

from .kinds import COLORS, Kind
from .narrator import Sighting


def colored_mentions(kinds: Sequence[Kind], caption: str) -> list[tuple[str, str]]:
    """Each (colour, plain name) that a caption asserts."""
    plain = {name: kind.name for kind in kinds for name in kind.names}
    nouns = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
    pattern = rf"\b({'|'.join(COLORS)})(?: colou?r)? ({nouns})\b"
    return [(color, plain[noun]) for color, noun in re.findall(pattern, caption)]


def color_object_accuracy(
    kinds: Sequence[Kind], captions: Sequence[str], frames: Sequence[Sequence[Sighting]]
) -> float:
    """Over frames that show anything: the share of a caption's coloured objects that are there.

    A caption that mentions none scores zero, so saying less is no way to win.
    """
    scores = []
    for caption, in_view in zip(captions, frames, strict=True):
        if in_view:
            truth = {(thing.color, thing.kind.name) for thing in in_view}
            scores.append(np.mean([mention in truth for mention in colored_mentions(kinds, caption)] or 0))
    return float(np.mean(scores))
