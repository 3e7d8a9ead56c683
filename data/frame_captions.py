"""Captions of demonstration frames. Each names its frame by row and by checksum."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .errors import InputError
from .files import read_document, write_document
from .table import Table

FILE = "captions.json"
CHUNK = 1000


class FrameCaption(NamedTuple):
    frame: int
    checksum: int
    text: str


def checksum(image: np.ndarray) -> int:
    return zlib.crc32(image.tobytes())


def checksums(frames: Table, rows: Sequence[int]) -> list[int]:
    return [checksum(image) for at in range(0, len(rows), CHUNK) for image in frames.take(rows[at : at + CHUNK])]


def write_frame_captions(folder: Path, captions: Sequence[FrameCaption], source: str) -> None:
    write_document(folder / FILE, {"source": source, "captions": [caption._asdict() for caption in captions]})


def read_frame_captions(folder: Path) -> list[FrameCaption]:
    try:
        return [FrameCaption(**row) for row in read_document(folder / FILE, "captions")["captions"]]
    except TypeError:
        raise InputError(f"{folder / FILE} is damaged: each caption needs a frame, a checksum and a text.") from None
