"""The list of built-in worlds. Only here does the rest of the code know them by name."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.episodes import Demonstration, Recorder
from ...data.errors import InputError, require
from ...data.fingerprints import code_fingerprint
from ...data.own_code import name_of, resolve
from ...envs.domain import Domain, Request
from ...envs.examiner import Examiner
from ...envs.house.dm_adapter import Environment
from ...envs.house.domain import House
from ...envs.house.examiner import HouseExaminer
from ...envs.house.tasks import TASKS, Task
from ...envs.house.types import MOVEMENT_RANGES
from ...envs.house.world import World
from ...envs.house.worlds import world_of
from ..config import presets
from ..config.checks import CODE
from ..config.schema import HOUSE, DemonstrationConfig, Experiment
from ..config.settings import changed, digest, fingerprint, flatten, to_json
from ..config.stored import check_stored_code
from ..training.models import TrainedAgent
from .collection import fields_of
from .people import people_demonstrations, people_digest

BABYAI, TABLETOP = "babyai", "tabletop"
FIRST_PERSON = "RGBImgPartialObsWrapper"
HOUSE_SETTINGS = (
    *(f"demonstrations.{name}" for name in ("width", "height", "people", "varied")),
    *("captions.error_rate", "evaluation.variation", "evaluation.houses"),
)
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


def examiner_of(domain: Domain, environment: str) -> Examiner:
    return (HouseExaminer if environment == HOUSE else Examiner)(domain, environment)  # type: ignore[arg-type]


def world_of_agent(model: TrainedAgent) -> World:
    return world_of(model.width, model.height, model.added_kinds)


def check_fits_the_house(model: TrainedAgent) -> None:
    if {name: tuple(bounds) for name, bounds in model.movement.items()} != MOVEMENT_RANGES:
        raise InputError(
            f"This agent is of {model.origin.environment or 'a dataset'}, and its actions are not the house's. "
            "Give its own environment with --env."
        )
    cameras = model.observed.cameras
    if model.observed.states or len(cameras) > 1 or any(each.scaled != each.recorded for each in cameras):
        raise InputError(
            "This agent has states, several cameras or scaled frames, which the house's compiled episodes cannot give "
            "it. Score it with `innerspeech evaluate --env`."
        )


def examiner_of_agent(model: TrainedAgent, folder: Path) -> Examiner:
    """In the environment that it was trained in. One that was trained on a dataset is taken to be of the house."""
    if (name := model.origin.environment or HOUSE) != HOUSE:
        check_stored_code({"environment": name}, folder, model.network.predates_format_3)
        return Examiner(domain_named(name), name)
    check_fits_the_house(model)
    house = House(world_of_agent(model))
    return Examiner(house, HOUSE) if model.observed.jpeg else HouseExaminer(house)  # JPEG cannot be compiled


def sandbox_of(model: TrainedAgent, folder: Path) -> Any:
    """An environment of the agent's own world, for a person to instruct it in."""
    if model.origin.environment == TABLETOP:
        from ...envs.tabletop.strangers import Sandbox

        return Sandbox()
    examiner = examiner_of_agent(model, folder)
    return examiner.domain.trial(examiner.domain.tasks[0], examiner.usual_word(model.origin.held_out), 0)


def drawn_by(model: TrainedAgent) -> tuple[str, ...] | None:
    """The wrappers that may have made its frames, if they are known."""
    if model.origin.environment == BABYAI:
        return (FIRST_PERSON,)
    return model.observed.source.wrappers if model.observed.source else None


def recognised(env: Any, model: TrainedAgent) -> tuple[Any, str, str]:
    """A user's environment as it is to be played, what a row calls it, and its task."""
    inner, spec = getattr(env, "unwrapped", env), getattr(env, "spec", None)
    name, ancestry = getattr(spec, "id", type(inner).__name__), [cls.__module__ for cls in type(inner).__mro__]
    if "minigrid.minigrid_env" in ancestry:
        from ...envs.babyai.levels import for_agent

        drawn = for_agent(env, model.width, drawn_by(model), model.observed.opening)
        return drawn, BABYAI if any(".babyai." in module for module in ancestry) else name, name
    if any(module.startswith(Environment.__module__.rpartition(".")[0]) for module in ancestry):
        return env, HOUSE, inner.task
    return env, name, name


def check_experiment(examiner: Examiner, config: Experiment) -> None:
    """Refuses what the domain cannot do, and the house's settings in any other."""
    held_out = config.demonstrations.held_out
    for word in (*held_out, *config.evaluation.known):
        examiner.check_word(word)
    if isinstance(examiner.domain, House):
        if len(held_out) > MAX_HELD_OUT_OF_THE_HOUSE:
            raise InputError("demonstrations.held_out takes up to three different objects.")
        return
    given, usual = (dict(flatten(to_json(each))) for each in (config, Experiment()))
    for name in (name for name in HOUSE_SETTINGS if given[name] != usual[name]):
        raise InputError(
            f"{name} is a setting of the house, and would do nothing in {config.environment}. Leave it out."
        )


class Collected(NamedTuple):
    domain: Domain
    config: DemonstrationConfig
    settings: dict[str, Any]  # with `inputs`, what tells its demonstrations from another world's
    inputs: dict[str, str]


def _task_identity(task: Task) -> list[Any]:
    """A built-in rule counts by its name, so that a later release may reword it."""
    built_in = task.judge in [each.judge for each in TASKS]
    rule = task.judge.__name__ if built_in else code_fingerprint(task.judge)
    return [task.name, rule, task.finish, task.landmark, task.share]


def as_collected(world: World | Domain, config: DemonstrationConfig | None) -> Collected:
    """A house's `World` or any `Domain`, as a user gives it."""
    if isinstance(world, World):
        config = replace(config or DemonstrationConfig(), width=world.width, height=world.height)
        for word in config.held_out:
            world.kind_index(word)
        inputs = {"objects": fingerprint(world.kinds), "tasks": fingerprint([*map(_task_identity, world.tasks)])}
        return Collected(House(world, varied=config.varied), config, {"phrases": digest(world.phrases)}, inputs)
    if Domain not in type(world).__mro__:
        raise InputError(f"This needs a World, or an instance of a Domain, and got {world!r}.")
    name, config = f"{type(world).__module__}:{type(world).__qualname__}", config or DemonstrationConfig(held_out=())
    for word in config.held_out:
        Examiner(world, name).check_word(word)
    return Collected(world, config, {"domain": name, CODE: {name: code_fingerprint(world.demonstrate)}}, {})


def frame_size(domain: Domain) -> tuple[int, int] | None:
    """Width and height, where they are known before any episode."""
    return (domain.world.width, domain.world.height) if isinstance(domain, House) else None


def played_by_people(domain: Domain, config: DemonstrationConfig) -> tuple[Iterable[Demonstration], dict[str, str]]:
    """Further episodes, and their fingerprint as a stage's input."""
    if not (config.people and isinstance(domain, House)):
        return (), {}
    folder = Path(config.people)
    return people_demonstrations(domain, domain.redraw, folder, config.held_out), {"people": people_digest(folder)}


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
