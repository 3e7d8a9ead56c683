"""The house's observations and actions as Gymnasium spaces."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory

from .types import MOVEMENT_RANGES

MAX_CHARACTERS = 200
CHARACTERS = f"{string.ascii_letters}{string.digits} .,?!'-…"


class SharedText(spaces.Text):
    """Text that survives `AsyncVectorEnv`.

    That reads its shared memory once, before any reset, and expects a view that follows the workers' writes. A plain
    `Text` gives it strings, which stay "aaaa…" for ever.
    """


class _TextView(Sequence[str]):
    def __init__(self, space: spaces.Text, memory: Any, lanes: int) -> None:
        self._space, self._memory, self._lanes = space, memory, lanes

    def _texts(self) -> Any:
        return read_from_shared_memory.dispatch(spaces.Text)(self._space, self._memory, self._lanes)

    def __len__(self) -> int:
        return self._lanes

    def __getitem__(self, index: Any) -> Any:
        return self._texts()[index]

    def __deepcopy__(self, memo: Any) -> tuple[str, ...]:
        """What `reset` and `step` return."""
        return self._texts()


@read_from_shared_memory.register(SharedText)
def _view_of(space: SharedText, shared_memory: Any, n: int = 1) -> _TextView:
    return _TextView(space, shared_memory, n)


def _text_space(texts: Sequence[str]) -> spaces.Text:
    others = sorted(set().union(*texts) - set(CHARACTERS))
    return SharedText(max([MAX_CHARACTERS, *map(len, texts)]), min_length=0, charset=CHARACTERS + "".join(others))


def observation_space(width: int, height: int, instructions: Sequence[str] = ()) -> spaces.Dict:
    """It holds every built-in instruction, and any further `instructions`."""
    return spaces.Dict(image=spaces.Box(0, 255, (height, width, 3), np.uint8), text=_text_space(instructions))


def action_space() -> spaces.Dict:
    movement = {name: spaces.Discrete(high - low + 1, start=low) for name, (low, high) in MOVEMENT_RANGES.items()}
    return spaces.Dict([*movement.items(), ("text", _text_space(()))])
