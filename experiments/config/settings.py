"""Configs to and from JSON, their differences, and the limits on their values."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from ...data.errors import InputError

Config = TypeVar("Config")

# Other whole numbers must be at least 1, and other reals at least 0.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**31 - 1),
    "split_seed": (0, 2**31 - 1),
    "max_words": (1, 63),
    "labelled_share": (1e-6, 1),
    "novel": (0, math.inf),
    "gpus": (0, math.inf),
    "host_index": (0, math.inf),
    "noise": (0, 0.45),
    "temperature": (1e-3, math.inf),
    "max_boost": (1, math.inf),
    "vision_width": (4, math.inf),
    "core_width": (2, math.inf),
    "tries": (2, math.inf),
    "port": (0, 65535),
    "unpaired.samples": (2, math.inf),
    **dict.fromkeys(("error_rate", "unpaired_share", "rare_below", "sampler_decay", "discount"), (0, 1)),
}


def to_json(config: Any) -> Any:
    """Dataclasses, however nested, as JSON's types."""
    return json.loads(json.dumps(config, default=dataclasses.asdict))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describes each field that both have and that differs, so a field added later is no conflict."""
    before = dict(flatten(old))
    return [
        f"{name} was {before[name]!r} and is now {value!r}"
        for name, value in flatten(new)
        if before.get(name, value) != value
    ]


def _convert(name: str, value: Any, hint: Any) -> Any:
    if get_origin(hint) is tuple and isinstance(value, list | tuple):
        return tuple(_convert(name, item, get_args(hint)[0]) for item in value)
    if get_origin(hint) is Literal:
        if value not in get_args(hint):
            raise InputError(f"{name} cannot be {value!r}: choose from {', '.join(get_args(hint))}.")
        return value
    if hint is float and type(value) is int:
        return float(value)
    if type(value) not in (get_args(hint) or (hint,)) or get_origin(hint) is tuple:
        raise InputError(f"{name} must be of type {getattr(hint, '__name__', hint)}, not {value!r}.")
    return value


def changed(config: Config, changes: Mapping[str, Any]) -> Config:
    """`config` with new values, given as nested mappings or under dotted names such as `agent.lanes`."""

    def change(node: Any, path: list[str], name: str, value: Any) -> Any:
        hints = get_type_hints(type(node)) if dataclasses.is_dataclass(node) else {}
        if path[0] not in hints:
            raise InputError(f"There is no setting {name}.")
        if len(path) > 1:
            return dataclasses.replace(node, **{path[0]: change(getattr(node, path[0]), path[1:], name, value)})
        return dataclasses.replace(node, **{path[0]: _convert(name, value, hints[path[0]])})

    for name, value in flatten(changes):
        config = change(config, name.split("."), name, value)
    return config


def check_ranges(config: Any) -> None:
    for name, value in flatten(to_json(config)):
        if type(value) in (int, float):
            usual = (1 if type(value) is int else 0, math.inf)
            low, high = next((r for end, r in _RANGES.items() if f".{name}".endswith(f".{end}")), usual)
            if not (low <= value <= high and math.isfinite(value)):
                limits = f"at least {low}" if high == math.inf else f"between {low} and {high}"
                raise InputError(f"{name} must be {limits}, not {value}.")
