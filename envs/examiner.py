"""What a domain is scored on: its trials, and the record of a played episode. A world may offer more than this does."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ..data.errors import InputError
from .domain import Domain
from .stepping import Ending

MOST_STILLS = 60  # of a filmed episode


class Trial(NamedTuple):
    """A task about `objects`, taken in turn. The further fields vary it, in a world whose examiner knows them."""

    task: str
    objects: tuple[str, ...]
    companion: str | None = None  # a kind that is in the room too: the object's own gives it a twin
    placement: str | None = None
    instruction: str | None = None  # in place of the task's own, perhaps with slots
    wording: Literal["unseen", "two nouns"] | None = None  # another instruction in each episode
    houses: str | None = None  # by default the evaluation ones

    @property
    def changes(self) -> dict[str, str]:
        """What sets it apart from the task as it stands."""
        return {name: value for name, value in zip(self._fields[2:], self[2:], strict=True) if value is not None}


class Still(NamedTuple):
    """One step of a filmed episode."""

    image: np.ndarray
    heat: np.ndarray  # where the instruction pointed, for each cell
    heard: str
    inner_speech: str
    said: str
    picture: Callable[[], np.ndarray] | None = None  # draws it larger than the agent saw it


class Played(NamedTuple):
    ending: Ending
    took_companion: bool = False
    stills: Sequence[Still] = ()  # of its first steps, if it was filmed
    peak_heat: float = 0.0  # of all its steps, if it was filmed


class PureAgent(Hashable, Protocol):
    """An agent as functions that a world can compile. Equal ones share their programs."""

    def start(self, key: Any) -> Any:
        """The memory with which an episode begins."""

    def step(self, params: Any, memory: Any, image: Any, tokens: Any, filmed: bool) -> tuple[Any, Any, Any, dict]:
        """The new memory, `[lane, field]` choices, the spoken tokens, and if `filmed` its heat and inner speech."""


class Contestant(NamedTuple):
    agent: PureAgent
    params: Any
    hear: Callable[[Sequence[str]], np.ndarray]
    decode: Callable[[np.ndarray], str]
    words: Sequence[str]


class Batch(NamedTuple):
    """Episodes that a world plays in compiled lanes."""

    size: int
    play: Callable[[np.ndarray], Iterator[tuple[int, Played]]]  # those of these numbers, in the order of their ends


def check_choice(value: str, what: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"There is no {what} {value!r}: choose from {', '.join(choices)}.")


class Examiner:
    is_compiled = False  # whether it offers `batch`
    failures: Sequence[str] = ("timeout",)  # that a row counts even if they never happen
    word_kind = "word"

    def __init__(self, domain: Domain, environment: str) -> None:
        self.domain, self.environment = domain, environment

    def check_word(self, word: str) -> None:
        check_choice(word, self.word_kind, self.domain.words)

    def scripts(self) -> Sequence[str]:
        return list(self.domain.scripts())

    def trials(self, words: Sequence[str], variation: str, houses: str) -> list[Trial]:
        return [Trial(task, (word,)) for word in dict.fromkeys(words) for task in self.domain.tasks]

    def usual_word(self, held_out: Sequence[str]) -> str:
        return (*held_out, *self.domain.words)[0]

    def trials_of(self, held_out: Sequence[str], task: str | None, word: str | None) -> list[Trial]:
        """What a user asks for: without a task, each of them."""
        word, tasks = word or self.usual_word(held_out), self.domain.tasks
        self.check_word(word)
        check_choice(task or tasks[0], "scored task", tasks)
        return [Trial(each, (word,)) for each in ([task] if task else tasks)]

    def asked(self, held_out: Sequence[str], task: str | None, word: str | None, **changes: Any) -> Trial:
        """The one trial that a user asks for. `changes` are further fields of it."""
        for name in changes:
            raise InputError(f"--{name} is for the house, and this agent is of {self.environment}. Leave it out.")
        return self.trials_of(held_out, task, word)[0]

    def example_instruction(self, trial: Trial) -> str:
        """What an agent would hear in a trial that has an `instruction`."""
        return trial.instruction or ""

    def swaps(self, held_out: Sequence[str], variation: str, houses: str) -> list[Trial]:
        """Further trials, which put a held-out object beside the one that is asked for."""
        return []

    def batch(self, who: Contestant | str, trials: Sequence[Trial], episodes: int, seed: int, filmed: bool) -> Batch:
        """The episodes of each trial in turn, for an agent or one of the `scripts`."""
        raise NotImplementedError

    def narrator(self) -> Domain:
        """Whose captions are the references for a captioner."""
        return self.domain

    def presence(self, word: str, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The scenes that clearly show `word`, and those that do not show it at all, if that can be told."""
        shown = self.domain.shows(word, scenes)
        return None if shown is None else (np.asarray(shown, bool), ~np.asarray(shown, bool))

    def truthfulness(self, captions: Sequence[str], scenes: np.ndarray) -> dict[str, float]:
        """Further scores of a caption for each scene."""
        return {}
