"""Numbers every instruction of a world, since text inside compiled code is an index into its phrases."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...data.errors import InputError
from .kinds import Kind
from .phrases import ANSWERS
from .tasks import Task, with_article

Index = int | np.ndarray | jax.Array


def _text(wording: str, kind: Kind, landmark: Kind) -> str:
    return wording.format(object=kind.name, an_object=with_article(kind.name), landmark=landmark.name)


class ListedInstructions:
    """Each text once. Stored episodes hold these numbers."""

    def __init__(self, kinds: Sequence[Kind], tasks: Sequence[Task]) -> None:
        phrases, numbered = {answer: index for index, answer in enumerate(ANSWERS)}, [*enumerate(kinds)]
        self._table = np.zeros((len(tasks), max(len(task.wordings) for task in tasks), *[len(kinds)] * 2), np.int32)
        for (t, task), (k, kind), (m, landmark) in itertools.product(enumerate(tasks), numbered, numbered):
            for w, wording in enumerate(task.wordings):
                self._table[t, w, k, m] = phrases.setdefault(_text(wording, kind, landmark), len(phrases))
        self.phrases: Sequence[str] = tuple(phrases)

    def number(self, task: Index, wording: Index, kind: Index, landmark: Index) -> jax.Array:
        return jnp.asarray(self._table)[task, wording, kind, landmark]

    def kind_in(self, task: Index, number: Index) -> int:
        return int((self._table[task] == number).any(axis=(0, 2)).argmax())


class CountedInstructions(Sequence[str]):
    """For so many kinds that their pairs cannot be listed. A text is made when it is asked for."""

    def __init__(self, kinds: Sequence[Kind], tasks: Sequence[Task]) -> None:
        self.phrases, self._kinds, self._tasks = self, kinds, tasks
        self._shapes = [
            (len(kinds), len(kinds) if "{landmark}" in "".join(task.wordings) else 1, len(task.wordings))
            for task in tasks
        ]
        self._starts = np.cumsum([len(ANSWERS), *np.prod(self._shapes, axis=1)]).tolist()
        if len(self) >= 2**31:
            raise InputError(f"{len(kinds):,} kinds make {len(self):,} instructions, which is too many. Use fewer.")

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return tuple(self[each] for each in number)
        if number < len(ANSWERS):
            return ANSWERS[number]
        task = bisect.bisect(self._starts, number) - 1
        kind, landmark, wording = np.unravel_index(number - self._starts[task], self._shapes[task])
        return _text(self._tasks[task].wordings[wording], self._kinds[kind], self._kinds[landmark])

    def number(self, task: Index, wording: Index, kind: Index, landmark: Index) -> jax.Array:
        _, landmarks, wordings = jnp.array(self._shapes)[task]
        return jnp.array(self._starts)[task] + (kind * landmarks + landmark % landmarks) * wordings + wording

    def kind_in(self, task: Index, number: Index) -> int:
        return int(np.unravel_index(int(number) - self._starts[task], self._shapes[task])[0])
