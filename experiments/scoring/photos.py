"""Makes a lesson of a user's photos of an object, and of any marks on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...data.errors import InputError
from ...data.observations import Camera
from ..training.models import Lesson, TrainedAgent
from .senses import frames_of

MARKS = "a box of four numbers (left, top, right and bottom), or a click of two (x and y), in pixels"


def _frames(model: TrainedAgent, images: Any) -> np.ndarray:
    if isinstance(images, Mapping) and len({len(own) for own in images.values() if isinstance(own, list | tuple)}) > 1:
        raise InputError("The cameras must give as many images each.")
    if isinstance(images, Mapping) and all(isinstance(own, list | tuple) for own in images.values()):
        images = [dict(zip(images, own, strict=True)) for own in zip(*images.values(), strict=True)]
    arrays = [frames_of(model, each) for each in (images if isinstance(images, list | tuple) else [images])]
    if not arrays or not sum(map(len, arrays)):
        raise InputError("Give one image or more.")
    return np.concatenate([array.reshape(-1, *array.shape[-3:]) for array in arrays])


def _corners(marks: Any, count: int, size: tuple[int, int]) -> np.ndarray:
    """`[image, 4]`, with NaN where an image has no mark. A click is a box without an area."""
    try:
        marks = [marks] if len(marks) and all(np.isscalar(each) for each in marks) else list(marks)
        rows = [np.full(4, np.nan) if mark is None else np.array(mark, float) for mark in marks]
    except (TypeError, ValueError):
        rows = []
    if len(rows) != count or any(row.shape not in ((2,), (4,)) for row in rows):
        raise InputError(f"There are {count} images. Give for each {MARKS}, or None.")
    for number, (row, mark) in enumerate(zip(rows, marks, strict=True), 1):
        corners = np.resize(row, (2, 2))
        is_empty = len(row) == 4 and (corners[0] >= corners[1]).any()
        if mark is not None and (is_empty or not ((corners >= 0) & (corners <= size)).all()):
            raise InputError(
                f"{'Box' if len(row) == 4 else 'Click'} {number} is ({', '.join(f'{x:g}' for x in row)}). "
                f"It must be {MARKS}, within the {size[0]}×{size[1]} image and not empty."
            )
    return np.array([np.resize(row, 4) for row in rows])


def lesson_of(model: TrainedAgent, images: Any, boxes: Any) -> Lesson:
    """Marks come by camera, in its recorded pixels. Those without a camera are in the pixels of the images as given."""
    frames, cameras = _frames(model, images), model.observed.cameras_of(model.width, model.height)
    lefts = np.cumsum([0, *(camera.scaled[0] for camera in cameras)])
    marked = np.full((len(frames), len(cameras), 4), np.nan, np.float32)

    def of_camera(marks: Any, camera: Camera, left: int) -> np.ndarray:
        scale = np.tile(np.divide(camera.scaled, camera.recorded), 2)
        return _corners(marks, len(frames), camera.recorded) * scale + [left, 0, left, 0]

    if isinstance(boxes, Mapping):
        names = [camera.name for camera in cameras]
        if unknown := set(boxes) - set(names):
            raise InputError(f"There are marks for {min(unknown)!r}, and the agent's cameras are {', '.join(names)}.")
        for index in map(names.index, boxes):
            marked[:, index] = of_camera(boxes[names[index]], cameras[index], lefts[index])
    elif boxes is not None:
        first = images[0] if isinstance(images, list | tuple) else images
        if len(cameras) > 1 and isinstance(first, Mapping):
            raise InputError(f"Give the marks by camera, as the images are: {{{cameras[0].name!r}: marks}}.")
        if isinstance(first, Mapping) or np.shape(first)[-3:] != frames.shape[1:]:
            marked[:, 0] = of_camera(boxes, cameras[0], 0)
        else:
            corners = _corners(boxes, len(frames), (model.width, model.height))
            middles = np.nan_to_num(corners[:, ::2].mean(axis=1))
            marked[np.arange(len(frames)), np.searchsorted(lefts[1:-1], middles, "right")] = corners
    return Lesson(frames, marked)
