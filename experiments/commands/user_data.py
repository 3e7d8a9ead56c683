"""The commands that check a user's caption file and score predictions against one."""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro
from rich.progress import track

from ..runtime.progress import console
from .options import Flag, Unprefixed

if TYPE_CHECKING:
    from ...data.captions import CaptionFile, Problem

SHOWN_PER_FAULT = 5

File = Annotated[Path, tyro.conf.arg(metavar="FILE")]
Folder = Annotated[Path, tyro.conf.arg(metavar="DIR")]


@dataclass(frozen=True)
class Reading:
    """How to read the caption files, where their content does not show it."""

    encoding: str | None = None
    """Such as cp1250. Without it, the encoding is detected."""
    image_column: str | None = None
    """The column or key that names the image; its number in a table with no header."""
    caption_column: str | None = None
    """The column or key that holds the caption."""

    def read(self, *paths: Path) -> list["CaptionFile"]:
        """A stated column must be in one of the files, and is used in each that has it."""
        from ...data.captions.reading import check_stated

        files = [self.read_one(path) for path in paths]
        check_stated(files, self.image_column, self.caption_column)
        return files

    def read_one(self, path: Path, keep_empty: bool = False) -> "CaptionFile":
        from ...data.captions.reading import read_preferring

        file = read_preferring(path, keep_empty, self.encoding, self.image_column, self.caption_column)
        columns = f"images from {file.image_column!r}, captions from {', '.join(map(repr, file.caption_columns))}"
        print(f"{path}: {columns}{f', encoding {file.encoding}' if file.encoding else ''}.", file=sys.stderr)
        return file


@dataclass(frozen=True)
class DataCheck:
    """Count the usable images and captions of a caption file, and report the rest by line."""

    file: tyro.conf.Positional[File]
    """Captions as JSON, JSON Lines, CSV, TSV, Parquet or Flickr tokens, or a folder with a .txt beside each image."""
    images: Folder
    """The folder that holds the images."""
    json: Flag = False
    """Print one JSON object, which lists every problem."""
    reading: Unprefixed[Reading] = Reading()

    def run(self) -> None:
        (file,) = self.reading.read(self.file)
        checked = checked_captions(file, self.images)
        by_character = counts_characters([caption.text for caption in checked.captions])
        images, captions = len(checked.images), len(checked.captions)
        report = report_problems([(self.file, checked.problems)])
        if self.json:
            counts = {"images": images, "captions": captions, "file_format": checked.format}
            print(json.dumps({**counts, **_used(checked), "by_character": by_character, **report}))
        else:
            usable = f"{_count(images, 'usable image')} and {_count(captions, 'caption')}"
            print(f"{self.file} ({checked.format}): {usable}, {_count(len(checked.problems), 'problem')}.")


@dataclass(frozen=True)
class Score:
    """Score predicted captions with CIDEr-D and BLEU, on the images that both files have."""

    references: File
    """The true captions, in any format that `data check` reads."""
    predictions: File
    """One caption for each image, as COCO results or in any of the same formats."""
    json: Flag = False
    """Print one JSON object, which lists every problem."""
    reading: Unprefixed[Reading] = Reading()
    prediction_column: str | None = None
    """The column or key that holds the predictions, in place of --caption-column."""

    def run(self) -> None:
        from ...data.captions import pair_predictions
        from ...data.captions.reading import check_stated
        from ...data.metrics import score_captions
        from ...data.vocabulary import space_characters

        references = self.reading.read_one(self.references)
        reading = replace(self.reading, caption_column=self.prediction_column or self.reading.caption_column)
        predictions = reading.read_one(self.predictions, keep_empty=True)
        check_stated([references, predictions], self.reading.image_column, self.reading.caption_column)
        check_stated([predictions], self.prediction_column)
        pairs = pair_predictions(predictions, references)
        proposed, truths = pairs.predictions, pairs.references
        if by_character := counts_characters([text for texts in truths for text in texts], proposed):
            proposed = [space_characters(text) for text in proposed]
            truths = [[space_characters(text) for text in texts] for texts in truths]
        scores = score_captions(proposed, truths)
        report = report_problems(
            [(self.references, pairs.reference_problems), (self.predictions, pairs.prediction_problems)]
        )
        if len(pairs.images) == 1:
            print("CIDEr-D weighs words by their rarity among images, so one image scores 0.", file=sys.stderr)
        if self.json:
            used = {"references": _used(references), "predictions": _used(predictions), "by_character": by_character}
            print(json.dumps({**scores, "images": len(pairs.images), **used, **report}))
        else:
            print(f"Scored {len(pairs.images):,} of {_count(len(references.images), 'image')}.")
            print(f"CIDEr-D  {scores['cider_d']:.4f}")
            for n in range(1, 5):
                print(f"BLEU-{n}   {scores[f'bleu_{n}']:.4f}")


def _used(file: "CaptionFile") -> dict[str, Any]:
    return {"encoding": file.encoding, "image_column": file.image_column, "caption_columns": file.caption_columns}


def counts_characters(*groups: Sequence[str]) -> bool:
    """Whether any group of captions lacks spaces between its words, which the user is then told."""
    from ...data.vocabulary import lacks_spaces

    if unspaced := any(map(lacks_spaces, groups)):
        note = "The captions have no spaces between words, so each character counts as one. For words, segment them."
        print(note, file=sys.stderr)
    return unspaced


def checked_captions(file: "CaptionFile", images: Path) -> "CaptionFile":
    from ...data.captions import check_captions

    bar = partial(
        track, description="Decoding images", console=console, transient=True, disable=not console.is_terminal
    )
    return check_captions(file, images, bar)


def report_problems(files: Sequence[tuple[Path, Sequence["Problem"]]], lister: str = "--json lists") -> dict[str, Any]:
    """Prints the first problems of each kind to standard error, and returns all of them for JSON."""
    groups = defaultdict(list)
    for path, problems in files:
        for problem in problems:
            groups[problem.fault].append((path, problem))
    counts = {}
    for fault, group in groups.items():
        images = len({problem.image for _, problem in group} - {""})
        counts[fault] = {"entries": len(group), "images": images}
        extent = _count(len(group), "entry", "entries") + (f" of {_count(images, 'image')}" if images else "")
        lines = [problem.describe(path) for path, problem in group[:SHOWN_PER_FAULT]]
        if len(group) > len(lines):
            lines.append(f"and {len(group) - len(lines):,} more, which {lister}")
        print(f"{fault.replace('_', ' ').capitalize()}: {extent}", *lines, sep="\n  ", file=sys.stderr)
    listed = [
        {"file": str(path), "line": p.line, "fault": p.fault, "image": p.image, "message": p.message}
        for path, problems in files
        for p in problems
    ]
    return {"problem_counts": counts, "problems": listed}


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
