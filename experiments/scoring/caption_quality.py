"""Scores a captioner against what is really in frames that it never saw."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.metrics import score_captions
from ...envs.house.kinds import COLORS, Kind
from ...envs.house.narrator import Narrator, Sighting
from ...envs.house.world import World
from ..datasets.collection import world_states
from ..datasets.narration import frames_in_view
from ..training.describing import greedy_captions, log_probabilities
from ..training.examples import EXAMPLES, Examples
from ..training.models import TrainedCaptioner

REFERENCES = 4
SHOWN_SHARE = 0.006  # of the pixels, for a frame to count as showing an object


def colored_mentions(kinds: Sequence[Kind], caption: str) -> list[tuple[str, str]]:
    """Each (colour, plain name) that a caption asserts."""
    plain = {name: kind.name for kind in kinds for name in kind.names}
    nouns = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
    pattern = rf"\b({'|'.join(COLORS)})(?: color)? ({nouns})\b"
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


def _rate(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if flags.size else None


class ScoredFrames:
    """Background frames with what they show, and synthetic reference captions."""

    def __init__(self, world: World, folder: Path) -> None:
        self.world, rng, narrator = world, random.Random(0), Narrator(world.kinds)
        self.images = np.concatenate(list(Demonstrations(folder).frames.shards()))
        self.states = np.concatenate(list(world_states(folder).shards()))
        self.in_view = frames_in_view(world, self.states)
        self.references = [[narrator.describe(rng, things) for _ in range(REFERENCES)] for things in self.in_view]

    def accuracy(self, model: TrainedCaptioner) -> float:
        return color_object_accuracy(self.world.kinds, greedy_captions(model, self.images), self.in_view)

    def examples(self, held_out: Sequence[str]) -> Examples:
        """Random frames. Up to half are drawn from those that show a held-out object."""
        rng = random.Random(0)
        showing = [row for row, things in enumerate(self.in_view) if any(t.kind.name in held_out for t in things)]
        rows = rng.sample(showing, min(EXAMPLES // 2, len(showing)))
        rows += rng.choices(range(len(self.images)), k=EXAMPLES - len(rows))
        return Examples(self.images[rows], [self.references[row][0] for row in rows], "Synthetic reference")


def caption_quality(model: TrainedCaptioner, frames: ScoredFrames, held_out: Sequence[str]) -> dict[str, Any]:
    """Of one greedy caption for each frame."""
    world, images, states, references = frames.world, frames.images, frames.states, frames.references
    captions = greedy_captions(model, images)
    words = {}
    for name in held_out:
        kind = world.kinds[index := world.kind_index(name)]
        share = (states["shares"] * (states["state"]["scene"]["things"]["kind"] == index)).max(axis=1)
        named = np.array([kind.is_named_in(caption) for caption in captions])
        narrated = np.array([[kind.is_named_in(text) for text in texts] for texts in references])
        words[name] = {
            "true_positive_rate": _rate(named[share >= SHOWN_SHARE]),
            "false_positive_rate": _rate(named[share == 0]),
            "narrator_true_positive_rate": _rate(narrated[share >= SHOWN_SHARE]),
        }
    return {
        "frames": len(images),
        "log_probability": float(log_probabilities(model, images, [texts[0] for texts in references]).mean()),
        **score_captions(captions, references),
        "color_object_accuracy": color_object_accuracy(world.kinds, captions, frames.in_view),
        "mean_words": float(np.mean([len(caption.split()) for caption in captions])),
        "held_out": words,
    }
