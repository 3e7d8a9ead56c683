"""Training, validation and test sets that share no image."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import InputError
from .records import Caption, quoted

_SPLIT_NAMES = {
    "train": "train",
    "restval": "train",  # The rest of COCO's validation images, which by custom are trained on.
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
}


class Splits(NamedTuple):
    train: tuple[Caption, ...]
    validation: tuple[Caption, ...]
    test: tuple[Caption, ...]


def split_by_image(captions: Iterable[Caption], seed: int = 0, validation: float = 0.1, test: float = 0.1) -> Splits:
    """Holds out the given shares of the images, or follows the captions' own splits where they have any.

    A share above 0 gets at least one image. Each set is sorted, so the order of rows changes nothing.
    """
    if not (validation >= 0 and test >= 0 and validation + test < 1):
        raise InputError(f"The held-out shares {validation} and {test} must be 0 or more, and sum below 1.")
    ordered = sorted(captions, key=lambda caption: (caption.image, caption.text))
    if any(caption.split for caption in ordered):
        homes = _stated_splits(ordered)
    else:
        homes = _drawn_splits({caption.image for caption in ordered}, seed, validation, test)
    return Splits(*(tuple(c for c in ordered if homes[c.image] == name) for name in Splits._fields))


def _stated_splits(captions: Sequence[Caption]) -> dict[str, str]:
    homes: dict[str, str] = {}
    for caption in captions:
        where = f"{quoted(caption.image)} (line {caption.line})"
        if caption.split not in _SPLIT_NAMES:
            raise InputError(f"{where} has the split {quoted(caption.split)}. Use train, val or test.")
        if homes.setdefault(caption.image, home := _SPLIT_NAMES[caption.split]) != home:
            raise InputError(f"{where} is in both the {homes[caption.image]} and the {home} split.")
    return homes


def _drawn_splits(images: set[str], seed: int, validation: float, test: float) -> dict[str, str]:
    def size(share: float) -> int:
        return max(1, round(share * len(images))) if share else 0

    held_out = ["test"] * size(test) + ["validation"] * size(validation)
    if len(held_out) >= len(images):
        raise InputError(f"{len(images)} images are too few to hold out {len(held_out)} and train on the rest.")
    # Ranking by hash gives the same split on any release of any library, and added images move few others.
    ranked = sorted(images, key=lambda image: hashlib.sha256(f"{seed}/{image}".encode(errors="replace")).digest())
    return dict.fromkeys(images, "train") | dict(zip(ranked, held_out, strict=False))
