"""Makes of an environment's observation what an agent was trained on, or refuses it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...data.errors import InputError
from ...data.lerobot.features import TASK
from ...data.observations import IMAGE, TEXT, Camera, as_pixels, scaled, through_jpeg
from ...data.spaces import leaves, name_of
from ..training.models import TrainedAgent


class Seen(NamedTuple):
    """Of one observation, or of a batch."""

    image: Any  # uint8, or a function that gives it
    text: Any
    state: np.ndarray  # float32, and empty if the agent senses none


def stacked(lanes: Sequence[Seen]) -> Seen:
    images, texts, states = zip(*lanes, strict=True)
    return Seen(np.stack(images), texts, np.stack(states))


def _is_text(value: Any) -> bool:
    array = np.asarray(value)
    return array.size > 0 and isinstance(array.flat[0], str | bytes)


def _parts(observation: Any) -> dict[str, Any]:
    """By dotted name. A list is one part, and so is a tuple of strings: a batch's instructions."""

    def is_part(node: Any) -> bool:
        return isinstance(node, list) or (isinstance(node, tuple) and all(isinstance(item, str) for item in node))

    return {name_of(keys): value for keys, value in leaves(observation, is_leaf=is_part)}


def _find(
    model: TrainedAgent, parts: Mapping[str, Any], role: str, names: Sequence[str], fits: Callable[[Any], bool] | None
) -> Any:
    """Under the first of `names` that is there, or else the only part that `fits`. Never one that training left out."""
    kept = {name: part for name, part in parts.items() if name not in model.observed.left_out}
    found = [kept[name] for name in names if name in kept][:1] or list(filter(fits, kept.values()) if fits else ())
    if len(found) != 1:
        raise InputError(f"The agent was trained on the {role} under {names[0]!r}, and the observation has {[*parts]}.")
    return found[0]


def _cameras(model: TrainedAgent) -> tuple[Camera, ...]:
    return model.observed.cameras_of(model.width, model.height)


def _view(model: TrainedAgent, image: Any, camera: Camera) -> np.ndarray:
    pixels = as_pixels(image, *camera.recorded, model.observed.range)
    return scaled(through_jpeg(pixels) if model.observed.jpeg else pixels, camera)


def _frame(model: TrainedAgent, parts: Mapping[str, Any]) -> np.ndarray:
    """A camera that had a name of its own is never replaced by another."""
    cameras = _cameras(model)
    if len(cameras) == 1:
        (camera,), shape = cameras, (*cameras[0].recorded[::-1], 3)
        fits = (lambda part: np.shape(part)[-3:] == shape) if camera.name == IMAGE else None
        return _view(model, _find(model, parts, "image", (camera.name, IMAGE), fits), camera)
    views = [_view(model, _find(model, parts, "image", (each.name,), None), each) for each in cameras]
    if len({view.shape[:-3] for view in views}) > 1:
        raise InputError(f"The cameras must give as many images each, and give {[view.shape for view in views]}.")
    return np.concatenate(views, axis=-2)


def frames_of(model: TrainedAgent, images: Any) -> np.ndarray:
    """From each camera's images by name, from an only camera's, or from frames as the demonstrations hold them."""
    if isinstance(images, Mapping):
        return _frame(model, _parts(images))
    camera, is_stored = _cameras(model)[0], np.shape(images)[-3:] == (model.height, model.width, 3)
    if len(_cameras(model)) > 1 or (is_stored and camera.scaled != camera.recorded):
        return as_pixels(images, model.width, model.height)
    return _view(model, images, camera)


def instruction_of(model: TrainedAgent, observation: Any) -> Any:
    return _find(model, _parts(observation), "text", (model.observed.text or TEXT, TEXT, TASK), _is_text)


def _state(model: TrainedAgent, parts: Mapping[str, Any], lanes: tuple[int, ...]) -> np.ndarray:
    vectors = [np.zeros((*lanes, 0), np.float32)]
    for name, spans in model.observed.states.items():
        values, shape = np.asarray(_find(model, parts, "state", (name,), None)), (*lanes, len(spans))
        fits = values.shape == shape or (values.shape, len(spans)) == (lanes, 1)
        if not (fits and values.dtype.kind in "biuf" and np.isfinite(values).all()):
            raise InputError(f"{name} must be finite numbers of shape {shape}, and is {np.array2string(values)[:80]}.")
        vectors.append(values.astype(np.float32).reshape(shape))
    return np.concatenate(vectors, axis=-1)


def see_later(model: TrainedAgent, observation: Any, lanes: tuple[int, ...], is_needed: bool) -> Seen:
    """Leaves the images unscaled until they are asked for. It copies them if that may happen."""
    parts = _parts(observation)
    kept = {name: np.array(np.asarray(part)) for name, part in parts.items()} if is_needed else parts
    return Seen(partial(_frame, model, kept), instruction_of(model, observation), _state(model, parts, lanes))


def see(model: TrainedAgent, observation: Any) -> Seen:
    image = _frame(model, parts := _parts(observation))
    return Seen(image, instruction_of(model, observation), _state(model, parts, image.shape[:-3]))
