"""The domain that an experiment names. Only here are the built-in ones known by name."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...data.episodes import Demonstration, Recorder
from ...data.errors import InputError, require
from ...data.own_code import name_of, resolve
from ...envs.domain import Domain, Request
from ...envs.house.domain import House
from ...envs.house.settings import HOUSE, SECTIONS
from ..config import presets
from ..config.schema import DemonstrationConfig, Experiment
from ..config.settings import changed
from .collection import fields_of
from .people import people_demonstrations, people_digest
from .worlds import world_of

BABYAI, TABLETOP = "babyai", "tabletop"
MAX_HELD_OUT_OF_THE_HOUSE = 3  # a house holds 14 of its 18 portable kinds
SAMPLE_EPISODES = 32
FRAMES_WANTED, LEAST_EPISODES = 45_000, 500
MOST_CELLS = 256


def domain_named(name: str) -> Domain:
    """Any but the house, which has settings of its own."""
    if name == BABYAI:
        require("minigrid", extra="babyai")
        from ...envs.babyai.domain import BabyAI

        return BabyAI()
    if name == TABLETOP:
        from ...envs.tabletop.domain import Tabletop

        return Tabletop()
    found = resolve(name, "environment", (HOUSE, BABYAI, TABLETOP))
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
    return House(world_of(data.width, data.height), config.captions.error_rate, varied=data.varied)


def check_choice(value: str, what: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"There is no {what} {value!r}: choose from {', '.join(choices)}.")


def check_word(domain: Domain, word: str) -> None:
    check_choice(word, "portable object" if isinstance(domain, House) else "word", domain.words)


def check_experiment(domain: Domain, config: Experiment) -> None:
    """Refuses what the domain cannot do, and the house's settings in any other."""
    held_out = config.demonstrations.held_out
    for word in (*held_out, *config.evaluation.known):
        check_word(domain, word)
    if isinstance(domain, House):
        if len(held_out) > MAX_HELD_OUT_OF_THE_HOUSE:
            raise InputError("demonstrations.held_out takes up to three different objects.")
        return
    for section, usual in SECTIONS.items():
        for name, value in vars(usual).items():
            if getattr(getattr(config, section), name) != value:
                raise InputError(
                    f"{section}.{name} is a setting of the house, and would do nothing in {config.environment}. "
                    "Leave it out."
                )


def frame_size(domain: Domain) -> tuple[int, int] | None:
    """Width and height, where they are known before any episode."""
    return (domain.world.width, domain.world.height) if isinstance(domain, House) else None


def played_by_people(domain: Domain, config: DemonstrationConfig) -> tuple[Iterable[Demonstration], dict[str, str]]:
    """Further episodes, and their fingerprint as a stage's input."""
    if not (config.people and isinstance(domain, House)):
        return (), {}
    folder = Path(config.people)
    return people_demonstrations(domain, folder, config.held_out), {"people": people_digest(folder)}


def suited(config: Experiment, environment: str) -> Experiment:
    """`config` in another environment: with its words, and with amounts and cells that suit a sample of its episodes.

    The last two words are held out, so that neither can be found by elimination, if two are left to demonstrate.
    """
    if environment == HOUSE:
        return changed(config, {"environment": HOUSE})
    domain, data = domain_named(environment), config.demonstrations
    words = list(domain.words)
    known, held_out = np.split(words, [-2 if len(words) > 3 else -1])
    request = Request((), config.seed, "training", data.noise, data.step_limit)
    recorder = Recorder(fields_of(domain))
    try:
        sample = [recorder.frames(episode.images) for episode in domain.demonstrate(request, range(SAMPLE_EPISODES))]
    except ValueError as error:
        raise InputError(f"A demonstration of {environment} cannot be stored: {error}.") from None
    steps, pixels = float(np.mean([*map(len, sample)] or 1)), np.prod(np.shape(sample[0])[1:3]) if sample else 0
    cell = next((side for side in (8, 16) if pixels / side**2 <= MOST_CELLS), 32)
    episodes = min(data.episodes, max(LEAST_EPISODES, int(round(FRAMES_WANTED / max(steps, 1), -2))))
    changes = {"environment": environment, "evaluation.known": known[:2].tolist()}
    changes |= {f"{learner}.network.cell_size": cell for learner in ("captioner", "agent")}
    return changed(config, changes | {"demonstrations": {"held_out": held_out.tolist(), "episodes": episodes}})


def preset(
    name: str | None = None, environment: str | type[Domain] | None = None, changes: Mapping[str, Any] | None = None
) -> Experiment:
    """The experiment that `innerspeech reproduce` would run: by default `quick`, or in another environment `transfer`.

    `changes` are further settings, named as the flags are but with underscores: `{"captions.novel": 10}`.
    """
    config = presets.preset(name or "quick")
    named = name_of(environment) if isinstance(environment, type) else environment
    if named not in (None, config.environment):
        config = suited(presets.preset(name or "transfer"), str(named))
    return changed(config, changes or {})
