"""Observations and actions, however they are nested, for Gymnasium's spaces and dm_env's specs alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError

MAX_CHOICES, MAX_FIELDS = 256, 64

Keys = tuple[str | int, ...]


class Field(NamedTuple):
    """One number of an action."""

    name: str
    keys: Keys
    position: int  # within its flattened array
    low: float
    high: float
    continuous: bool


def at(tree: Any, keys: Sequence[str | int]) -> Any:
    return reduce(getitem, keys, tree)


def name_of(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _children(tree: Any) -> Mapping[Any, Any] | None:
    children = getattr(tree, "spaces", tree)
    if isinstance(children, Mapping):
        return children
    return dict(enumerate(children)) if isinstance(children, tuple | list) else None


def leaves(tree: Any, keys: Keys = (), is_leaf: Callable[[Any], bool] = lambda _: False) -> Iterator[tuple[Keys, Any]]:
    children = None if is_leaf(tree) else _children(tree)
    if children is None:
        yield keys, tree
    for key, child in (children or {}).items():
        yield from leaves(child, (*keys, key), is_leaf)


def is_text(space: Any) -> bool:
    return space.dtype is not None and np.dtype(space.dtype).kind in "OSU"


def _bounds(name: str, space: Any) -> tuple[Any, Any]:
    if hasattr(space, "minimum"):  # dm_env's BoundedArray
        return space.minimum, space.maximum
    if hasattr(space, "low"):  # Box
        return space.low, space.high
    if hasattr(space, "start"):  # Discrete and MultiDiscrete
        return space.start, space.start + (space.nvec if hasattr(space, "nvec") else space.n) - 1
    if hasattr(space, "n"):  # MultiBinary
        return 0, 1
    raise InputError(f"{name} is a {type(space).__name__}, and an action must be discrete, a box or text.")


def _fields(keys: Keys, space: Any) -> list[Field]:
    name = name_of(keys) or "action"
    low, high = (np.broadcast_to(bound, space.shape).astype(float).ravel() for bound in _bounds(name, space))
    continuous = bool(np.issubdtype(space.dtype, np.floating))
    if not continuous and (high - low).max() >= MAX_CHOICES:
        raise InputError(f"{name} has {int((high - low).max()) + 1:,} choices, and the limit is {MAX_CHOICES}.")
    return [
        Field(f"{name}.{index}" if space.shape else name, keys, index, *bounds, continuous)
        for index, bounds in enumerate(zip(low.tolist(), high.tolist(), strict=True))
    ]


def action_fields(space: Any) -> tuple[list[Field], Keys | None]:
    """Each number of an action, and where its speech goes."""
    speech = [keys for keys, leaf in leaves(space) if is_text(leaf)]
    fields = [field for keys, leaf in leaves(space) if keys not in speech for field in _fields(keys, leaf)]
    if len(speech) > 1 or not 1 <= len(fields) <= MAX_FIELDS:
        raise InputError(f"An action needs 1 to {MAX_FIELDS} numbers and at most one text. The space is {space}.")
    return fields, speech[0] if speech else None


def nested_action(space: Any, flat: Mapping[str, Any], keys: Keys = ()) -> Any:
    """An action of `space`, from numbers under their fields' names and speech under `text`."""
    if (children := _children(space)) is not None:
        parts = {key: nested_action(child, flat, (*keys, key)) for key, child in children.items()}
        return parts if isinstance(getattr(space, "spaces", space), Mapping) else tuple(parts.values())
    if is_text(space):
        return flat["text"]
    values = [np.clip(flat[field.name], field.low, field.high) for field in _fields(keys, space)]
    return np.array(values).astype(space.dtype).reshape(space.shape)[()]
