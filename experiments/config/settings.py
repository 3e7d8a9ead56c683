"""Configs to and from JSON, with their types and ranges checked, and their differences."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from typing import Any, TypeVar

import pydantic
import pydantic_core

from ...data.errors import InputError
from .retired import check_names

Config = TypeVar("Config")
PLAINER = {
    "Input should": "must",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "greater than": "above",
    "a valid array": "a list or a tuple",
}


def to_json(config: Any) -> Any:
    """Dataclasses, however nested, as JSON's types."""
    return pydantic_core.to_jsonable_python(config, fallback=lambda number: number.item())


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def fingerprint(settings: Any) -> str:
    return hashlib.sha256(json.dumps(to_json(settings), sort_keys=True).encode()).hexdigest()[:10]


def digest(data: object) -> str:
    """Of plain Python data, such as texts, that is not a setting."""
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:12]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describes each field that both have, and that differs."""
    before = dict(flatten(old))
    pairs = ((name, before.get(name, value), value) for name, value in flatten(new))
    return [f"{name} was {earlier!r} and is now {value!r}" for name, earlier, value in pairs if earlier != value]


@cache
def _adapter(hint: Any) -> pydantic.TypeAdapter:
    """Of a tuple, since a bare dataclass takes no config."""
    return pydantic.TypeAdapter(tuple[hint], config={"strict": True, "extra": "forbid", "allow_inf_nan": False})


def validated(hint: Any, value: Any, name: str = "") -> Any:
    """`value` as the type `hint`, within the ranges that it declares. `name` is for the message."""
    try:
        return _adapter(hint).validate_json(json.dumps([to_json(value)]))[0]
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        name = ".".join(part for part in (name, *error["loc"]) if part and isinstance(part, str))
        if error["type"] == "unexpected_keyword_argument":
            raise InputError(f"There is no setting {name}.") from None
        rule = reduce(lambda text, pair: text.replace(*pair), PLAINER.items(), error["msg"])
        raise InputError(f"{name} {rule}, not {error['input']!r}.") from None


def from_json(cls: type[Config], stored: Mapping[str, Any], name: str = "") -> Config:
    """A stored config. No field is filled from the defaults, which may have changed since."""
    config = validated(cls, stored, name)
    if missing := dict(flatten(to_json(config))).keys() - dict(flatten(stored)).keys():
        raise InputError(f"it lacks {'.'.join(filter(None, (name, min(missing))))}.")
    return config


def changed(config: Config, changes: Mapping[str, Any]) -> Config:
    """`config` with new values, given as nested mappings or under dotted names such as `agent.lanes`."""
    tree = to_json(config)
    check_names(name for name, _ in flatten(changes))
    for name, value in flatten(changes):
        *groups, last = name.split(".")
        group = reduce(lambda node, key: node.get(key) if isinstance(node, dict) else None, groups, tree)
        if not isinstance(group, dict):
            raise InputError(f"There is no setting {name}.")
        group[last] = value
    return validated(type(config), tree)
