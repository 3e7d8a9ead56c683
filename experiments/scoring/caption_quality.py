"""Scores a captioner against what is really in frames that it never saw."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.metrics import score_captions
from ...envs.examiner import Examiner
from ..datasets.collection import scenes_of
from ..datasets.narration import captions_of
from ..training.describing import greedy_captions, log_probabilities
from ..training.examples import EXAMPLES, Examples
from ..training.models import TrainedCaptioner

REFERENCES = 4


def _rate(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if flags.size else None


class ScoredFrames:
    """Frames of any domain, with its synthetic captions as references."""

    def __init__(self, examiner: Examiner, folder: Path) -> None:
        self._examiner, self.domain = examiner, examiner.narrator()
        self._frames = Demonstrations(folder).frames
        self.scenes = np.concatenate(list(scenes_of(folder).shards()))
        texts = captions_of(self.domain, np.repeat(self.scenes, REFERENCES, axis=0), random.Random(0))
        self.references = [texts[start : start + REFERENCES] for start in range(0, len(texts), REFERENCES)]

    def _inputs(self, model: TrainedCaptioner) -> np.ndarray:
        return np.concatenate(list(model.inputs(self._frames).shards()))

    def _narrated(self, word: str) -> np.ndarray:
        return np.array([[self.domain.names(word, text) for text in texts] for texts in self.references])

    def _presence(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        """The frames that clearly show `word`, and those that do not show it at all."""
        if stated := self._examiner.presence(word, self.scenes):
            return stated
        shown = np.asarray(self._narrated(word).any(axis=1))
        return shown, ~shown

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
            **self._examiner.truthfulness(captions, self.scenes),
            "mean_words": float(np.mean([len(caption.split()) for caption in captions])),
            "held_out": words,
        }
