"""Scores a captioner against what is really in frames that it never saw."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.metrics import score_captions
from ...envs.domain import Domain
from ...envs.house.domain import House, frames_in_view
from ...envs.house.kinds import COLORS, Kind
from ...envs.house.narrator import Sighting
from ..datasets.collection import scenes_of
from ..datasets.narration import captions_of
from ..training.describing import greedy_captions, log_probabilities
from ..training.examples import EXAMPLES, Examples
from ..training.models import TrainedCaptioner

REFERENCES = 4
SHOWN_SHARE = 0.006  # of the pixels, for a frame to count as showing an object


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


def _rate(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if flags.size else None


class ScoredFrames:
    """Frames of any domain, with its synthetic captions as references."""

    def __init__(self, domain: Domain, folder: Path) -> None:
        self.domain = domain
        self._frames = Demonstrations(folder).frames
        self.scenes = np.concatenate(list(scenes_of(folder).shards()))
        texts = captions_of(domain, np.repeat(self.scenes, REFERENCES, axis=0), random.Random(0))
        self.references = [texts[start : start + REFERENCES] for start in range(0, len(texts), REFERENCES)]

    def _inputs(self, model: TrainedCaptioner) -> np.ndarray:
        return np.concatenate(list(model.inputs(self._frames).shards()))

    def _narrated(self, word: str) -> np.ndarray:
        return np.array([[self.domain.names(word, text) for text in texts] for texts in self.references])

    def _presence(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        """The frames that clearly show `word`, and those that do not show it at all."""
        stated = self.domain.shows(word, self.scenes)
        shown = np.asarray(self._narrated(word).any(axis=1) if stated is None else stated, bool)
        return shown, ~shown

    def _truthfulness(self, captions: Sequence[str]) -> dict[str, float]:
        return {}

    def examples(self, held_out: Sequence[str]) -> Examples:
        """Random frames. Up to half are drawn from those that show a held-out word."""
        rng = random.Random(0)
        showing = sorted({row for word in held_out for row in np.flatnonzero(self._presence(word)[0]).tolist()})
        rows = rng.sample(showing, min(EXAMPLES // 2, len(showing)))
        rows += rng.choices(range(len(self._frames)), k=EXAMPLES - len(rows))
        return Examples(self._frames.take(rows), [self.references[row][0] for row in rows], "Synthetic reference")

    def quality(self, model: TrainedCaptioner, held_out: Sequence[str]) -> dict[str, Any]:
        """Of one greedy caption for each frame."""
        inputs = self._inputs(model)
        captions, words = greedy_captions(model, inputs), {}
        for word in held_out:
            named, (shown, absent) = (
                np.array([self.domain.names(word, text) for text in captions]),
                self._presence(word),
            )
            words[word] = {
                "true_positive_rate": _rate(named[shown]),
                "false_positive_rate": _rate(named[absent]),
                "narrator_true_positive_rate": _rate(self._narrated(word)[shown]),
            }
        log_probs = log_probabilities(model, inputs, [texts[0] for texts in self.references])
        return {
            "frames": len(captions),
            "log_probability": float(log_probs.mean()),
            **score_captions(captions, self.references),
            **self._truthfulness(captions),
            "mean_words": float(np.mean([len(caption.split()) for caption in captions])),
            "held_out": words,
        }


class HouseFrames(ScoredFrames):
    """The house can also tell whether each object that a caption mentions is there."""

    def __init__(self, house: House, folder: Path) -> None:
        super().__init__(house, folder)
        self._world, self._in_view = house.world, frames_in_view(house.world, self.scenes)

    def _presence(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        is_kind = self.scenes["state"]["scene"]["things"]["kind"] == self._world.kind_index(word)
        share = (self.scenes["shares"] * is_kind).max(axis=1)
        return share >= SHOWN_SHARE, share == 0

    def _truthfulness(self, captions: Sequence[str]) -> dict[str, float]:
        return {"color_object_accuracy": color_object_accuracy(self._world.kinds, captions, self._in_view)}
