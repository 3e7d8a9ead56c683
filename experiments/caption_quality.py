"""Scores a captioner against what is really in frames that it never saw."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..data.demonstrations import Demonstrations
from ..data.metrics import score_captions
from ..data.vocabulary import PAD
from ..envs.kinds import COLORS, Kind
from ..envs.narrator import Narrator, Sighting
from ..envs.world import World
from ..losses import sequence_log_prob
from .collection import world_states
from .describing import greedy_captioner, over_frames
from .models import TrainedCaptioner
from .narration import frames_in_view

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


def log_probability(model: TrainedCaptioner, images: np.ndarray, texts: Sequence[str]) -> float:
    """The mean of log q(y|x), in nats per caption."""

    def log_prob(captioner: Any, image: jax.Array, tokens: jax.Array) -> jax.Array:
        return sequence_log_prob(
            captioner.caption_logits(captioner.look(image), tokens[:, None])[:, 0], tokens, tokens != PAD
        )

    return float(over_frames(model, log_prob)(images, model.vocabulary.encode(texts, model.caption_length)).mean())


def caption_quality(world: World, model: TrainedCaptioner, folder: Path, held_out: Sequence[str]) -> dict[str, Any]:
    """One greedy caption for each frame of the demonstrations in `folder`, against synthetic references."""
    images = np.concatenate(list(Demonstrations(folder).frames.shards()))
    states = np.concatenate(list(world_states(folder).shards()))
    frames, rng, narrator = frames_in_view(world, states), random.Random(0), Narrator(world.kinds)
    references = [[narrator.describe(rng, in_view) for _ in range(REFERENCES)] for in_view in frames]
    captions = greedy_captioner(model)(images)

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
        "log_probability": log_probability(model, images, [texts[0] for texts in references]),
        **score_captions(captions, references),
        "color_object_accuracy": color_object_accuracy(world.kinds, captions, frames),
        "mean_words": float(np.mean([len(caption.split()) for caption in captions])),
        "held_out": words,
    }
