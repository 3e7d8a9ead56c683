"""Configs to and from JSON, and their differences."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from ...data.errors import InputError
from .schema import LATER_SETTINGS

Config = TypeVar("Config")


def to_json(config: Any) -> Any:
    """Dataclasses, however nested, as JSON's types."""
    return json.loads(json.dumps(config, default=dataclasses.asdict))


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def fingerprint(settings: Any) -> str:
    """The same for the same work in every release."""

    def without_later_defaults(node: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in node.items() if (name, value) not in LATER_SETTINGS.items()}

    pruned = json.loads(json.dumps(to_json(settings)), object_hook=without_later_defaults)
    return hashlib.sha256(json.dumps(pruned, sort_keys=True).encode()).hexdigest()[:10]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describes each field that differs. One that only a later release records is no conflict."""
    before, found = dict(flatten(old)), []
    for name, value in flatten(new):
        earlier = before.get(name, LATER_SETTINGS.get(name.rpartition(".")[2], value))
        if earlier != value:
            found.append(f"{name} was {earlier!r} and is now {value!r}")
    return found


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
