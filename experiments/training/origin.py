"""How an agent was trained, as its card and its rows of results tell it."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, Self

from ..config.conditions import ConditionName

SEPARATOR = ", "


@dataclass(frozen=True)
class Origin:
    """A field with a default is stored only where it is set."""

    preset: str | None
    held_out: tuple[str, ...]
    novel_captions: int | None
    seed: int
    condition: ConditionName
    captioner: str | None
    environment: str | None = None
    """Where the demonstrations came from, if an experiment collected them."""
    taught: str | None = None
    taught_from: str | None = None
    finetuned: bool = False
    stopped_at_update: int | None = None
    """If its training never ended."""

    def to_json(self) -> dict[str, Any]:
        stored = {f.name: value for f in fields(self) if (value := getattr(self, f.name)) or f.default is MISSING}
        return stored | {"held_out": SEPARATOR.join(self.held_out) or None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values = {f.name: stored[f.name] for f in fields(cls) if f.name in stored}
        values["held_out"] = tuple(stored["held_out"].split(SEPARATOR)) if stored["held_out"] else ()
        return cls(**values)
