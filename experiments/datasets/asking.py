"""Captions from a user's function, for some frames spread over the data. Nothing is asked for twice."""

import random
from collections.abc import Sequence
from pathlib import Path

from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...data.table import Table
from ...data.vocabulary import split_words
from ...envs.domain import Domain
from ..training.inner_speech import CaptionFunction, function_texts


def asked_captions(function: CaptionFunction, frames: Table, count: int, seed: int, folder: Path) -> list[FrameCaption]:
    """One frame from each of `count` equal stretches, in random order. An empty caption is dropped."""
    rng, count = random.Random(seed), min(count, len(frames))
    rows = [rng.randrange(part * len(frames) // count, (part + 1) * len(frames) // count) for part in range(count)]
    rng.shuffle(rows)
    found = zip(rows, checksums(frames, rows), function_texts(function, frames, rows, folder), strict=True)
    if not (captions := [FrameCaption(*each) for each in found if split_words(each[2])]):
        raise InputError("No caption has a word in it, so there is nothing to train a captioner on.")
    return captions


def with_quota(
    domain: Domain, captions: Sequence[FrameCaption], held_out: Sequence[str], novel: int
) -> list[FrameCaption]:
    """Drops those that would name a held-out word once too often."""
    left, kept = dict.fromkeys(held_out, novel), []
    for caption in captions:
        named = [word for word in held_out if domain.names(word, caption.text)]
        if all(left[word] for word in named):
            left |= {word: left[word] - 1 for word in named}
            kept.append(caption)
    for word in filter(left.get, held_out):
        raise InputError(
            f"Only {novel - left[word]} of the function's {len(captions):,} captions name the {word}, and "
            f"captions.novel is {novel}. Lower that, which asks for nothing again, or raise captions.count."
        )
    return kept
