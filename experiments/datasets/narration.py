"""The paired data: a domain's synthetic captions of random demonstration frames."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...data.demonstrations import Demonstrations
from ...data.errors import InputError
from ...data.frame_captions import FrameCaption, checksums
from ...data.table import Table
from ...data.vocabulary import Vocabulary
from ...envs.domain import Domain
from ..config.schema import CaptionConfig, Experiment
from ..runtime.progress import progress
from .collection import scenes_of

CHUNK = 2000
PATIENCE = 100_000  # captions in a row that are of no use


def captions_of(domain: Domain, scenes: np.ndarray, rng: random.Random) -> list[str]:
    texts = list(domain.describe(scenes, rng))
    if len(texts) != len(scenes) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{type(domain).__name__}.describe must give one string for each scene.")
    return texts


def _random_captions(domain: Domain, scenes: Table, seed: int) -> Iterator[tuple[int, str]]:
    """Frames with a caption, without end. None comes twice until all have come."""
    order, rng = np.random.default_rng([seed, 1]), random.Random(seed)
    while True:
        rows = order.permutation(len(scenes))
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            yield from zip(chunk.tolist(), captions_of(domain, scenes.take(chunk), rng), strict=True)


def narrate(
    domain: Domain, config: CaptionConfig, held_out: Sequence[str], seed: int, demonstrations: Path
) -> list[FrameCaption]:
    """Captions frames as they come, and drops those that would name a held-out word once too often.

    So the novel captions are as mixed as any others: synonyms, passing mentions and errors all count.
    """
    wanted = {None: config.count} | dict.fromkeys(held_out, config.novel)
    captions, wasted = [], 0
    with progress("Narrating synthetic captions", sum(wanted.values())) as advance:
        for frame, text in _random_captions(domain, scenes_of(demonstrations), seed):
            named: list[str | None] = [word for word in held_out if domain.names(word, text)] or [None]
            wasted += 1
            if all(wanted[name] for name in named):
                wanted |= {name: wanted[name] - 1 for name in named}
                captions.append((frame, text))
                wasted = 0
                advance(1)
            if not any(wanted.values()):
                break
            if wasted > PATIENCE:
                raise InputError("The demonstrations hardly show the held-out object: collect more episodes.")
    sums = checksums(Demonstrations(demonstrations).frames, [frame for frame, _ in captions])
    return [FrameCaption(frame, sum_, text) for (frame, text), sum_ in zip(captions, sums, strict=True)]


def narrated_captions(
    domain: Domain, demonstrations: Path, vocabulary: Vocabulary, length: int, config: Experiment, shard: int
) -> np.ndarray:
    """The domain's own captions in a captioner's place: tokens `[frame, sample, length]` for one shard of frames."""
    scenes, samples = scenes_of(demonstrations).shard(shard), config.inner_speech.samples
    texts = captions_of(domain, np.repeat(scenes, samples, axis=0), random.Random(f"{config.seed} {shard}"))
    return vocabulary.encode(texts, length).reshape(len(scenes), samples, length)
