"""Users' own caption files: reading, checking against the images, splitting, and predictions to score."""

from .checking import check_captions
from .reading import read_captions
from .records import Caption, CaptionFile, Fault, Problem, texts_by_image
from .results import Pairing, pair_predictions, write_coco_results
from .splitting import Splits, split_by_image

__all__ = [
    "Caption",
    "CaptionFile",
    "Fault",
    "Pairing",
    "Problem",
    "Splits",
    "check_captions",
    "pair_predictions",
    "read_captions",
    "split_by_image",
    "texts_by_image",
    "write_coco_results",
]
