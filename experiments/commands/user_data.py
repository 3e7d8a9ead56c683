"""The commands that check a user's caption file and score predictions against one."""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro
from rich.progress import track

from ..runtime.progress import console
from .options import Flag

if TYPE_CHECKING:
    from ...data.captions import CaptionFile, Problem

SHOWN_PER_FAULT = 5

File = Annotated[Path, tyro.conf.arg(metavar="FILE")]
Folder = Annotated[Path, tyro.conf.arg(metavar="DIR")]


@dataclass(frozen=True)
class DataCheck:
    """Count the usable images and captions of a caption file, and report the rest by line."""

    file: tyro.conf.Positional[File]
    """Captions as COCO or Karpathy JSON, JSON Lines, CSV, TSV or a Flickr token file."""
    images: Folder
    """The folder that holds the images."""
    json: Flag = False
    """Print one JSON object, which lists every problem."""

    def run(self) -> None:
        checked = checked_captions(self.file, self.images)
        images, captions = len(checked.images), len(checked.captions)
        report = report_problems([(self.file, checked.problems)])
        if self.json:
            print(json.dumps({"images": images, "captions": captions, "file_format": checked.format, **report}))
        else:
            usable = f"{_count(images, 'usable image')} and {_count(captions, 'caption')}"
            print(f"{self.file} ({checked.format}): {usable}, {_count(len(checked.problems), 'problem')}.")


@dataclass(frozen=True)
class Score:
    """Score predicted captions with CIDEr-D and BLEU, on the images that both files have."""

    references: File
    """The true captions, as COCO or Karpathy JSON, JSON Lines, CSV, TSV or a Flickr token file."""
    predictions: File
    """One caption for each image, as COCO results or in any of the same formats."""
    json: Flag = False
    """Print one JSON object, which lists every problem."""

    def run(self) -> None:
        from ...data.captions import pair_predictions, read_captions
        from ...data.metrics import score_captions

        references = read_captions(self.references)
        pairs = pair_predictions(read_captions(self.predictions, keep_empty=True), references)
        scores = score_captions(pairs.predictions, pairs.references)
        report = report_problems(
            [(self.references, pairs.reference_problems), (self.predictions, pairs.prediction_problems)]
        )
        if len(pairs.images) == 1:
            print("CIDEr-D weighs words by their rarity among images, so one image scores 0.", file=sys.stderr)
        if self.json:
            print(json.dumps({**scores, "images": len(pairs.images), **report}))
        else:
            print(f"Scored {len(pairs.images):,} of {_count(len(references.images), 'image')}.")
            print(f"CIDEr-D  {scores['cider_d']:.4f}")
            for n in range(1, 5):
                print(f"BLEU-{n}   {scores[f'bleu_{n}']:.4f}")


def checked_captions(file: Path, images: Path) -> "CaptionFile":
    from ...data.captions import check_captions, read_captions

    bar = partial(
        track, description="Decoding images", console=console, transient=True, disable=not console.is_terminal
    )
    return check_captions(read_captions(file), images, bar)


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
