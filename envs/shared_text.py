"""A Gymnasium space for instructions."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory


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
