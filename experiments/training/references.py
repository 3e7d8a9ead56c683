"""Scores a captioner against the written captions of images that it did not train on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.metrics import score_captions
from ...data.table import Table
from ...data.vocabulary import MAX_TEXT_LENGTH, split_tokens
from .describing import greedy_captions, log_probabilities
from .models import TrainedCaptioner

IMAGES_AT_ONCE = 2000
MAX_VALIDATION_IMAGES = 2000


@dataclass(frozen=True)
class References:
    images: Table
    texts: dict[int, list[str]]  # by row of `images`

    def validation_score(self, model: TrainedCaptioner) -> float:
        """CIDEr-D, of no more images than a validation can afford."""
        rows = list(self.texts)[:MAX_VALIDATION_IMAGES]
        captions = greedy_captions(model, model.inputs(self.images).take(np.array(rows)))
        return score_captions(captions, [self.texts[row] for row in rows])["cider_d"]

    def all_scores(self, model: TrainedCaptioner) -> dict[str, Any]:
        # No network reads more, and the other scores take the references whole.
        first = {row: " ".join(split_tokens(texts[0])[: MAX_TEXT_LENGTH - 1]) for row, texts in self.texts.items()}
        inputs, captions, log_probs = model.inputs(self.images), [], []
        for rows in np.array_split(np.array(list(self.texts)), -(-len(self.texts) // IMAGES_AT_ONCE)):
            images = inputs.take(rows)
            captions += greedy_captions(model, images)
            log_probs.append(log_probabilities(model, images, [first[row] for row in rows]))
        return {
            **score_captions(captions, list(self.texts.values())),
            "log_probability": float(np.concatenate(log_probs).mean()),
            "mean_words": float(np.mean([len(caption.split()) for caption in captions])),
        }
