"""Trains and scores a captioner on a user's own images and caption files."""

import hashlib
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ...data.captions import Caption, CaptionFile, Splits, split_by_image, texts_by_image
from ...data.errors import InputError
from ...data.images import load_image
from ...data.metrics import best_constant_caption
from ...data.shards import shard_path, write_shard
from ...data.table import Table, is_sealed, seal_table
from ...data.vocabulary import MAX_TEXT_LENGTH, SPECIAL_WORDS, Vocabulary, space_characters, split_tokens, token_length
from ..config.checks import own_code
from ..config.schema import OwnImagesConfig, Runtime
from ..config.settings import digest
from ..runtime import hosts
from ..runtime.progress import progress
from ..runtime.provenance import provenance
from ..runtime.sharding import check_batches
from ..runtime.workspace import Workspace, locked, refuse_conflicts
from ..training import captioner_training
from ..training.examples import EXAMPLES, Examples, kept_examples, stored_quality
from ..training.initializing import check_network
from ..training.models import TrainedCaptioner
from ..training.references import References
from ..training.starting import inputs_of

IMAGES_PER_SHARD = 2000


class Corpus(NamedTuple):
    """`files` are the rows of the table of images. Each split maps a row to that image's captions."""

    files: list[Path]
    labelled: dict[int, list[str]]
    validation: dict[int, list[str]]
    test: dict[int, list[str]]


def _split(captions: CaptionFile, test: CaptionFile | None, seed: int) -> tuple[Splits, Sequence[Caption]]:
    """Also returns the stated test captions whose place a separate test file takes."""
    splits = split_by_image(captions.captions, seed, test=0 if test else 0.1)
    displaced = splits.test if test else ()
    if test:
        if shared := {caption.image for caption in (*splits.train, *splits.validation)} & set(test.images):
            raise InputError(f"{min(shared)} is in both {captions.path} and {test.path}: a test image must be unseen.")
        splits = splits._replace(test=test.captions)
    for name, members in splits._asdict().items():
        if not members:
            way_on = "Add images, or change its split column"
            raise InputError(f"The splits of {captions.path} leave no usable image for {name}. {way_on}.")
    return splits, displaced


def arrange(
    captions: CaptionFile,
    test: CaptionFile | None,
    folder: Path,
    unlabelled: Sequence[Path],
    config: OwnImagesConfig,
    by_character: bool = False,
) -> Corpus:
    """Splits by image, and hides the captions of all but `labelled_share` of the training images."""
    splits, displaced = _split(captions, test, config.split_seed)
    unseen = {(folder / caption.image).resolve() for caption in displaced}
    captioned = [(folder / caption.image).resolve() for split in splits for caption in split]
    files = list(dict.fromkeys([*captioned, *(p for p in map(Path.resolve, unlabelled) if p not in unseen)]))
    rows = {path: row for row, path in enumerate(files)}

    def fitted(text: str) -> str:
        words = split_tokens(text := space_characters(text) if by_character else text)
        if config.max_words is None and len(words) >= MAX_TEXT_LENGTH:
            raise InputError(
                f"The caption {text[:60]!r}… has {len(words)} words, and the limit is {MAX_TEXT_LENGTH - 1}. "
                "Shorten it, or have every caption cut with --max-words."
            )
        return " ".join(words[: config.max_words]) if len(words) > (config.max_words or MAX_TEXT_LENGTH) else text

    def by_row(split: Sequence[Caption], change: Callable[[str], str]) -> dict[int, list[str]]:
        return {
            rows[(folder / image).resolve()]: list(map(change, texts)) for image, texts in texts_by_image(split).items()
        }

    train = list(by_row(splits.train, fitted).items())
    random.Random(config.seed).shuffle(train)
    labelled = dict(train[: max(1, round(len(train) * config.labelled_share))])
    whole = space_characters if by_character else str
    return Corpus(files, labelled, by_row(splits.validation, whole), by_row(splits.test, whole))


def _fingerprint(corpus: Corpus) -> dict[str, str]:
    """Changes when the data do, and not when their folder moves."""
    images = [(path.name, path.stat().st_size) for path in corpus.files]
    content = hashlib.sha256()
    for path in corpus.files:
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return {
        "images": digest(images),  # All that the first folders recorded of them.
        "image_content": content.hexdigest()[:12],
        "captions": digest(corpus[1:]),
    }


def _vocabulary(corpus: Corpus, min_count: int) -> Vocabulary:
    vocabulary = Vocabulary.from_texts((text for texts in corpus.labelled.values() for text in texts), min_count)
    if vocabulary.words == SPECIAL_WORDS:
        raise InputError(
            f"No word occurs {min_count} times in the training captions, so the vocabulary would be empty. "
            "Add captions, or lower --min-word-count."
        )
    return vocabulary


def _resize(files: Sequence[Path], width: int, height: int, folder: Path) -> None:
    if is_sealed(folder):
        return
    starts = range(0, len(files), IMAGES_PER_SHARD)
    with progress("Resizing images", len(files)) as advance:
        for shard, start in enumerate(starts):
            chunk = files[start : start + IMAGES_PER_SHARD]
            if not shard_path(folder, shard).exists():
                write_shard(folder, shard, np.stack([load_image(path, width, height) for path in chunk]))
            advance(len(chunk))
    seal_table(folder, len(starts))


def _train(
    corpus: Corpus, vocabulary: Vocabulary, images: Table, config: OwnImagesConfig, folder: Path, runtime: Runtime
) -> TrainedCaptioner:
    rows, texts = zip(*((row, text) for row, texts in corpus.labelled.items() for text in texts), strict=True)
    model = captioner_training.blank_captioner(
        config.captioner, (config.width, config.height), vocabulary, token_length(texts), {"seed": config.seed}
    )
    unpaired = np.setdiff1d(np.arange(len(images)), [*corpus.validation, *corpus.test])
    batches = captioner_training.captioner_batches(model, config.captioner, config.seed, images, rows, texts, unpaired)
    validation = References(images, corpus.validation)
    return captioner_training.train_captioner(model, config.captioner, batches, validation, folder, runtime)


def train_on_images(corpus: Corpus, config: OwnImagesConfig, out: Path, runtime: Runtime) -> dict[str, Any]:
    """Leaves the captioner in `out`, and returns its scores on the test images."""
    check_batches(config, jax.device_count())
    check_network(config.captioner.network, (config.width, config.height))
    vocabulary = _vocabulary(corpus, config.min_word_count)
    stage = Workspace(out).stage("", **vars(config), **own_code(vars(config)), **_fingerprint(corpus))
    refuse_conflicts([stage])
    with locked(out):
        with stage.open(**inputs_of(config.captioner)):
            hosts.on_leader(lambda: _resize(corpus.files, config.width, config.height, out / "images"))
        images = Table(out / "images")
        model = stage.model(TrainedCaptioner, partial(_train, corpus, vocabulary, images, config, runtime=runtime))

        def examples() -> Examples:
            shown = random.Random(0).sample(list(corpus.test), min(EXAMPLES, len(corpus.test)))
            return Examples(images.take(shown), [corpus.test[row][0] for row in shown], "Reference")

        def score() -> dict[str, Any]:
            candidates = {text for texts in corpus.labelled.values() for text in texts}
            constant, constant_score = best_constant_caption(candidates, list(corpus.test.values()))
            return {
                "method": config.captioner.method,
                "seed": config.seed,
                "labelled_share": config.labelled_share,
                "images": {name: len(part) for name, part in corpus._asdict().items()},
                **References(images, corpus.test).all_scores(model),
                "best_constant": {"caption": constant, "cider_d": constant_score},
                **provenance(),
            }

        kept_examples(out, examples)
        return stored_quality(out, model, score)
