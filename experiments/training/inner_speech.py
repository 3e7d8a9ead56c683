"""Inner speech: a table of tokens `[frame, sample, length]`, from a trained captioner, a function or a file."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...data.errors import InputError, advise_deleting_if_damaged
from ...data.files import read_document, write_document
from ...data.frame_captions import FrameCaption
from ...data.table import Table
from ...data.vocabulary import PAD, Vocabulary, split_words, token_length
from ..config.schema import InnerSpeechConfig
from ..runtime import hosts
from ..runtime.progress import progress, say
from .by_frame import filled
from .describing import sampled_captions
from .models import TrainedCaptioner

CaptionFunction = Callable[[np.ndarray], Sequence[str]]
"""From uint8 `[frame, height, width, 3]` to one caption for each frame. An empty one leaves its frame without."""

FRAMES_PER_CALL = 32
FRAMES_PER_FILE = 32 * FRAMES_PER_CALL  # what an interruption may lose of a slow function's work
MAX_SAMPLES = 64


def words_of(inner_speech: Table) -> tuple[Vocabulary, int]:
    """Its vocabulary, and the length of its captions in tokens."""
    return Vocabulary(tuple(inner_speech.details["vocabulary"])), inner_speech.row_shape[1]


def from_tokens(describe: Callable[[int], np.ndarray], frames: Table, vocabulary: Vocabulary, folder: Path) -> Table:
    """`describe(shard)` gives the tokens of one shard of frames."""
    dtype, words = np.min_scalar_type(len(vocabulary)), vocabulary.words
    return filled(folder, frames, lambda shard: describe(shard).astype(dtype), "Storing inner speech", vocabulary=words)


def from_captioner(model: TrainedCaptioner, frames: Table, config: InnerSpeechConfig, seed: int, folder: Path) -> Table:
    describe = partial(sampled_captions, model, model.inputs(frames), config, seed)
    return from_tokens(describe, frames, model.vocabulary, folder)


def _from_texts(captions: Iterable[tuple[int, str]], frames: Table, folder: Path) -> Table:
    """A frame's captions fill its samples in turn. One without any is all PAD, which no loss counts."""
    by_frame = defaultdict(list)
    for frame, text in captions:
        if split_words(text):
            by_frame[frame].append(text)
    texts = [text for own in by_frame.values() for text in own]
    if not texts:
        raise InputError("No caption has a word in it, so there is no inner speech to learn from.")
    vocabulary, length, most = Vocabulary.from_texts(texts), token_length(texts), max(map(len, by_frame.values()))
    if most > MAX_SAMPLES:
        raise InputError(f"A frame has {most} captions, and the limit is {MAX_SAMPLES}. Remove some.")
    say(f"Inner speech: {len(by_frame):,} of {len(frames):,} frames have a caption.")

    def describe(shard: int) -> np.ndarray:
        rows = range(*frames.starts[shard : shard + 2])
        tokens = np.full((len(rows), most, length), PAD)
        for samples, row in zip(tokens, rows, strict=True):
            if row in by_frame:
                samples[:] = np.resize(vocabulary.encode(by_frame[row], length), samples.shape)
        return tokens

    return from_tokens(describe, frames, vocabulary, folder)


def from_captions(captions: Sequence[FrameCaption], frames: Table, folder: Path) -> Table:
    return _from_texts(((caption.frame, caption.text) for caption in captions), frames, folder)


def _call(function: CaptionFunction, images: np.ndarray) -> list[str]:
    result = function(images)
    texts = list(result) if isinstance(result, list | tuple | np.ndarray) else []
    if len(texts) != len(images) or not all(isinstance(text, str) for text in texts):
        raise InputError(
            f"The captioner must return a list with one string for each of the {len(images)} images "
            f"that it is given. It returned {repr(result)[:80]}."
        )
    return texts


def function_texts(function: CaptionFunction, frames: Table, rows: Sequence[int], folder: Path) -> list[str]:
    """Its caption of each of these rows. They are stored as they come, and none is asked for twice."""
    starts = range(0, len(rows), FRAMES_PER_FILE)
    paths = [folder / "texts" / f"{index:05d}.json" for index in range(len(starts))]
    missing = [index for index in hosts.my_turns(len(paths)) if not paths[index].exists()]
    parts = {index: rows[starts[index] :][:FRAMES_PER_FILE] for index in missing}
    if parts:
        with progress("Captioning frames", sum(map(len, parts.values()))) as advance:
            for index, own in parts.items():
                texts = []
                for at in range(0, len(own), FRAMES_PER_CALL):
                    texts += _call(function, images := frames.take(own[at : at + FRAMES_PER_CALL]))
                    advance(len(images))
                write_document(paths[index], {"captions": texts})
    hosts.meet()
    texts = []
    for path in paths:
        with advise_deleting_if_damaged(path):
            texts += read_document(path, "captions")["captions"]
    return texts


def from_function(function: CaptionFunction, frames: Table, folder: Path) -> Table:
    return _from_texts(enumerate(function_texts(function, frames, range(len(frames)), folder)), frames, folder)
