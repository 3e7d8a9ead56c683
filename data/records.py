"""Trees of arrays as NumPy records, so that one row on disk holds one step."""

from collections.abc import Mapping
from typing import Any, get_type_hints

import numpy as np


def _children(tree: Any) -> Mapping[str, Any] | None:
    return tree._asdict() if hasattr(tree, "_asdict") else tree if isinstance(tree, Mapping) else None


def _dtype(tree: Any) -> np.dtype:
    children = _children(tree)
    if children is not None:
        return np.dtype([(name, _dtype(child)) for name, child in children.items()])
    return np.dtype((tree.dtype, tree.shape[1:]))


def _fill(records: np.ndarray, tree: Any) -> None:
    children = _children(tree)
    if children is None:
        records[...] = tree
    for name, child in (children or {}).items():
        _fill(records[name], child)


def _rows(tree: Any) -> int:
    children = _children(tree)
    return len(tree) if children is None else _rows(next(iter(children.values())))


def to_records(tree: Any) -> np.ndarray:
    """Nested dicts or named tuples of `[rows, ...]` arrays, as one array of nested records."""
    records = np.empty(_rows(tree), _dtype(tree))
    _fill(records, tree)
    return records


def from_records(named_tuple: Any, records: Any) -> Any:
    """Views records, or one record, as the given named tuple and the ones nested in it."""
    hints = get_type_hints(named_tuple)
    return named_tuple(
        *(
            from_records(hints[name], records[name]) if hasattr(hints[name], "_fields") else records[name]
            for name in named_tuple._fields
        )
    )
