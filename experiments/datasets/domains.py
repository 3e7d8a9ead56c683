"""The domain that an experiment names."""

import inspect
from collections.abc import Sequence

from ...data.errors import InputError, require
from ...data.own_code import resolve
from ...envs.domain import Domain
from ...envs.house.domain import House
from ..config.schema import BABYAI, HOUSE, Experiment
from .worlds import world_of


def domain_named(name: str) -> Domain:
    """Any but the house, which has settings of its own."""
    if name == BABYAI:
        require("minigrid", extra="babyai")
        from ...envs.babyai.domain import BabyAI

        return BabyAI()
    found = resolve(name, "environment", (HOUSE, BABYAI))
    if not isinstance(found, type) or Domain not in found.__mro__:
        raise InputError(f"environment is {name}, which is no subclass of innerspeech.envs.Domain.")
    if inspect.isabstract(found):
        raise InputError(f"{name} lacks the method {min(found.__abstractmethods__)}.")  # type: ignore[attr-defined]
    domain = found()
    for attribute in ("words", "tasks", "actions"):
        if not getattr(domain, attribute, None):
            raise InputError(f"{name} lacks the attribute {attribute}.")
    return domain


def domain_of(config: Experiment) -> Domain:
    if config.environment != HOUSE:
        return domain_named(config.environment)
    data = config.demonstrations
    return House(
        world_of(data.width, data.height), config.captions.error_rate, varied=data.varied, curiosity=data.curiosity
    )


def check_choice(value: str, what: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"There is no {what} {value!r}: choose from {', '.join(choices)}.")


def check_word(domain: Domain, word: str) -> None:
    check_choice(word, "portable object" if isinstance(domain, House) else "word", domain.words)
