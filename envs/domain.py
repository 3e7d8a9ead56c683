"""What an environment offers the pipeline: demonstrations, captions of their frames, and trials."""

import random
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, get_args

import numpy as np

from ..data.episodes import Demonstration
from ..data.errors import InputError
from ..data.phrases import is_named

Split = Literal["training", "validation", "evaluation"]
Script = Callable[[Any], Iterator[Any]]
"""Given a trial's environment just after its reset, yields an action for each step. It may read the true state."""


def split_index(split: str) -> int:
    if split not in get_args(Split):
        raise InputError(f"There is no split {split!r}: choose from {', '.join(get_args(Split))}.")
    return get_args(Split).index(split)


class Request(NamedTuple):
    """Which demonstrations are wanted."""

    held_out: tuple[str, ...]  # words that no episode may name or act on
    seed: int
    split: Split
    noise: float  # how often to carry out a random action in place of the demonstrator's
    step_limit: int

    def rng(self, number: int) -> np.random.Generator:
        """For episode `number` alone. No two splits share one."""
        return np.random.default_rng([split_index(self.split), self.seed, number])


class Domain(Protocol):
    """Subclass it, set the three attributes and write the three abstract methods. It is built with no arguments."""

    words: Sequence[str]
    """Those that can be held out and scored."""
    tasks: Sequence[str]
    actions: Mapping[str, tuple[float, float]]
    """Each number of an action, with its lowest and highest value. A bare `Discrete` is named `action`."""
    continuous: Collection[str] = ()
    """Those of `actions` that need not be whole."""
    fps: float | None = None
    """Steps in a second, if the world has a clock."""
    unrelated: Collection[str] | None = ()
    """Words that only look like one of `words`, as "keyboard" does "key". The audit stops on any other, unless this
    is None, which says that `names` knows every form that the domain writes."""

    @abstractmethod
    def demonstrate(self, request: Request, numbers: Sequence[int]) -> Iterable[Demonstration]:
        """One episode for each of `numbers`, in their order. It must follow from the request and its number alone."""

    @abstractmethod
    def describe(self, scenes: np.ndarray, rng: random.Random) -> Iterable[str]:
        """A caption of each scene. It names held-out words freely: the pipeline keeps just as many as it should."""

    @abstractmethod
    def trial(self, task: str, word: str, seed: int) -> Any:
        """A Gymnasium or dm_env environment whose episodes are all about `word`, and none a demonstration's."""

    def names(self, word: str, text: str) -> bool:
        """Override it to count synonyms."""
        return is_named(word, text)

    def involves(self, word: str, scenes: np.ndarray) -> Mapping[str, np.ndarray]:
        """For the audit: each way in which a step may act on `word`, such as "picks up", with a flag for each scene."""
        return {}

    def shows(self, word: str, scenes: np.ndarray) -> np.ndarray | None:
        """Whether `word` is in view in each scene, for the report."""
        return None

    def scripts(self) -> Mapping[str, Script]:
        """The `demonstrator` and `chance`, to score beside the agents."""
        return {}

    def phrases(self) -> Sequence[str]:
        """Every instruction and answer, if they are known beforehand. Several hosts can then collect at once."""
        return ()

    def notes(self) -> Mapping[str, Any]:
        """JSON to store beside the scenes."""
        return {}
