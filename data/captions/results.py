"""Predicted captions: written as COCO results, and paired with their references."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..files import write_text
from ..vocabulary import split_words
from .names import match_names
from .records import Caption, CaptionFile, Fault, Problem, quoted, texts_by_image

_NUMBERED_NAME = re.compile(r"(?:.*/)?(?:COCO_[a-z]+\d{4}_)?0*(\d+)(?:\.\w+)?")


@dataclass(frozen=True)
class Pairing:
    """`predictions[i]` and `references[i]` describe `images[i]`. Problems are those of each whole file."""

    images: list[str]
    predictions: list[str]
    references: list[list[str]]
    prediction_problems: list[Problem]
    reference_problems: list[Problem]


def write_coco_results(path: Path, predictions: Mapping[str, str], source: Iterable[Caption] = ()) -> None:
    """Writes `{image: caption}` as a COCO results list.

    `image_id` is the id that the captions in `source` give the image, or else its name. Beside an id goes
    `file_name`, so that the file also pairs with references that have no ids.
    """
    ids = {caption.image: caption.image_id for caption in source if caption.image_id is not None}
    rows = []
    for image, text in predictions.items():
        name = {"file_name": image} if str(ids.get(image, image)) != image else {}
        # ASCII escapes, since COCO's tools open the file in the locale's encoding.
        rows.append(json.dumps({"image_id": ids.get(image, image), **name, "caption": text}))
    write_text(path, "[\n" + ",\n".join(rows) + "\n]\n")


def pair_predictions(predictions: CaptionFile, references: CaptionFile) -> Pairing:
    """Pairs the images that both files have, by name or COCO id, and reports the rest."""
    proposed, truths = _first_mentions(predictions), _first_mentions(references)
    matches = _match(proposed, truths)
    chosen: dict[str, Caption] = {}
    problems = list(predictions.problems)
    for caption in predictions.captions:
        name, line = quoted(caption.image), caption.line
        if caption.image not in matches:
            problems.append(Problem(Fault.NO_REFERENCE, line, f"{name} has no reference", caption.image))
        elif (first := chosen.setdefault(matches[caption.image], caption)).text != caption.text:
            raise InputError(
                f"{predictions.path}:{line}: {name} already has another prediction on line {first.line}. "
                "Keep one for each image, and check that the two files are not swapped."
            )
        elif not split_words(caption.text):
            message = f"the prediction for {name} holds no word, and is scored as it is"
            problems.append(Problem(Fault.EMPTY_CAPTION, line, message, caption.image))
    if not chosen:
        raise InputError(
            f"{predictions.path} and {references.path} have no image in common: the first names "
            f"{quoted(predictions.captions[0].image)}, and the second {quoted(references.captions[0].image)}."
        )
    unpredicted = [
        Problem(Fault.NO_PREDICTION, caption.line, f"{quoted(image)} has no prediction", image)
        for image, caption in truths.items()
        if image not in chosen
    ]
    images, texts = sorted(chosen), texts_by_image(references.captions)
    return Pairing(
        images,
        [chosen[image].text for image in images],
        [texts[image] for image in images],
        sorted(problems, key=lambda problem: problem.line),
        sorted([*references.problems, *unpredicted], key=lambda problem: problem.line),
    )


def _first_mentions(file: CaptionFile) -> dict[str, Caption]:
    first: dict[str, Caption] = {}
    for caption in file.captions:
        first.setdefault(caption.image, caption)
    return first


def _match(proposed: Mapping[str, Caption], truths: Mapping[str, Caption]) -> dict[str, str]:
    """Ids decide where either side has nothing else. Names decide otherwise: two files may number alike."""
    by_id = defaultdict(list)
    for truth in truths.values():
        by_id[_id_of(truth)].append(truth)
    by_id.pop(None, None)
    matches = match_names(proposed, truths)
    for name, caption in proposed.items():
        owners = by_id.get(_id_of(caption), [])
        if len(owners) == 1 and (_is_only_id(caption) or _is_only_id(owners[0])):
            matches[name] = owners[0].image
        elif name.isdecimal() and name in matches and truths[matches[name]].image_id is not None:
            del matches[name]  # The id 12 is not the file 12.jpg, if that has another id.
    return matches


def _is_only_id(caption: Caption) -> bool:
    return caption.image.isdecimal() or caption.image == caption.image_id


def _id_of(caption: Caption) -> str | None:
    """The stated id, or the one that COCO's file names spell out."""
    if caption.image_id is not None:
        return str(caption.image_id)
    numbered = _NUMBERED_NAME.fullmatch(caption.image)
    return numbered[1] if numbered else None
