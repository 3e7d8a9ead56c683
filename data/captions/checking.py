"""Finds the image of each caption inside a folder, and tries to decode it."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..images import ImagesByDigest, OversizedImage, UnreadableImage, list_images, load_image
from .names import match_names
from .records import Caption, CaptionFile, Fault, Problem, quoted

Failure = tuple[Fault, str]

_OUTSIDE = (Fault.OUTSIDE_FOLDER, "leads outside the image folder")
_MISSING = (Fault.MISSING_IMAGE, "is not in the image folder")
_CHANGED = (Fault.MISSING_IMAGE, "is not in the image folder, under any name, as it was when it was captioned")
_DRIVE_OR_URL = re.compile(r"[A-Za-z][A-Za-z0-9]*:/")


def check_captions(
    file: CaptionFile, folder: Path, progress: Callable[[Sequence[str]], Iterable[str]] = iter
) -> CaptionFile:
    """Keeps the captions whose image decodes, and adds a problem for each of the others.

    In the result, `folder / caption.image` is the image's file. Images are decoded once each, one at a time,
    and not kept. `progress` wraps the loop over them.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of images.")
    root = folder.resolve()
    located = _locate(file.images, root)
    by_digest = ImagesByDigest(root)

    def image_of(caption: Caption) -> str | Failure:
        found = located[caption.image]
        if caption.digest is None:
            return found
        return by_digest.find(caption.digest, found if isinstance(found, str) else None) or _CHANGED

    images = list(map(image_of, file.captions))
    files = sorted({found for found in images if isinstance(found, str)})
    failures = {name: failure for name in progress(files) if (failure := _try_decoding(root / name))}
    captions, problems = [], list(file.problems)
    for caption, found in zip(file.captions, images, strict=True):
        outcome = failures.get(found, found) if isinstance(found, str) else found
        if isinstance(outcome, str):
            captions.append(caption if outcome == caption.image else replace(caption, image=outcome))
        else:
            fault, why = outcome
            problems.append(Problem(fault, caption.line, f"{quoted(caption.image)} {why}", caption.image))
    problems.sort(key=lambda problem: problem.line)
    return replace(file, captions=tuple(captions), problems=tuple(problems))


def _locate(names: Sequence[str], root: Path) -> dict[str, str | Failure]:
    located = {name: _locate_exactly(name, root) for name in names}
    if lost := [name for name, found in located.items() if found == _MISSING]:
        taken = [found for found in located.values() if isinstance(found, str)]
        on_disk = [path.relative_to(root).as_posix() for path in list_images(root)]
        matches = match_names({*taken, *lost}, on_disk)
        located |= {name: matches[name] for name in lost if name in matches}
    return located


def _locate_exactly(name: str, root: Path) -> str | Failure:
    path = root / name
    try:
        target = Path(os.path.realpath(path))  # Unlike `resolve`, it bears a loop of links.
        if not target.is_relative_to(root) or (_DRIVE_OR_URL.match(name) and not Path(name).is_absolute()):
            return _OUTSIDE
        if not target.is_file():
            return _MISSING
    except (OSError, ValueError):  # A name that the file system cannot hold.
        return _MISSING
    indirect = Path(name).is_absolute() or name.startswith("../")
    return target.relative_to(root).as_posix() if indirect else name


def _try_decoding(path: Path) -> Failure | None:
    try:
        load_image(path, 1, 1)
    except UnreadableImage as error:
        fault = Fault.OVERSIZED_IMAGE if isinstance(error, OversizedImage) else Fault.CORRUPT_IMAGE
        return fault, error.reason
    return None
