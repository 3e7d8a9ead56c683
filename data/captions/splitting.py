"""Training, validation and test sets that share no image."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import InputError
from .records import Caption, quoted

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),  # By custom, the rest of COCO's val is trained on.
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Splits(NamedTuple):
    train: tuple[Caption, ...]
    validation: tuple[Caption, ...]
    test: tuple[Caption, ...]


def split_by_image(captions: Iterable[Caption], seed: int = 0, validation: float = 0.1, test: float = 0.1) -> Splits:
    """Follows the captions' own splits, and draws each set that they do not state from the training images.

    A share above 0 gets at least one image. Each set is sorted, so the order of rows changes nothing.
    """
    if not (validation >= 0 and test >= 0 and validation + test < 1):
        raise InputError(f"The held-out shares {validation} and {test} must be 0 or more, and sum below 1.")
    ordered = sorted(captions, key=lambda caption: (caption.image, caption.text))
    stated = any(caption.split for caption in ordered)
    homes = _stated_splits(ordered) if stated else {caption.image: "train" for caption in ordered}
    pool = [image for image, home in homes.items() if home == "train"]
    held_out = []
    for name, share in (("test", test), ("validation", validation)):
        if share and name not in homes.values():
            held_out += [name] * max(1, round(share * len(pool)))
    if len(held_out) < len(pool):
        # Ranking by hash gives the same split on any release of any library, and added images move few others.
        pool.sort(key=lambda image: hashlib.sha256(f"{seed}/{image}".encode(errors="replace")).digest())
        homes.update(zip(pool, held_out, strict=False))
    elif not stated:
        raise InputError(f"{len(pool)} images are too few to hold out {len(held_out)} and train on the rest.")
    return Splits(*(tuple(c for c in ordered if homes[c.image] == name) for name in Splits._fields))


def named_split(name: str | None) -> str | None:
    """`val` and `val2014` both give `validation`."""
    return _SPLIT_NAMES.get((name or "").rstrip("0123456789"))


def _stated_splits(captions: Sequence[Caption]) -> dict[str, str]:
    homes: dict[str, str] = {}
    for caption in captions:
        where = f"{quoted(caption.image)} (line {caption.line})"
        if not (home := named_split(caption.split)):
            way_on = "Use train, val or test, or rename the column"
            raise InputError(f"{where} has the split {quoted(caption.split)}. {way_on}.")
        if homes.setdefault(caption.image, home) != home:
            raise InputError(f"{where} is in both the {homes[caption.image]} and the {home} split.")
    return homes
