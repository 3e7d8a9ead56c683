"""Environments that are stepped from Python, side by side: separate copies, or a Gymnasium vector environment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.spaces import leaves, nested_action
from ...envs.domain import Script
from ...envs.stepping import STEP_LIMIT, Ending, Stepper, checked_return, stated_outcome
from ..training.models import TrainedAgent
from .senses import Seen, instruction_of, see, stacked

PATIENCE = 2000  # episodes in a row whose instruction lacks the word that is to be scored


class NeverNamed(InputError):
    def __init__(self, word: str | None, episodes: int) -> None:
        super().__init__(f"None of {episodes:,} episodes began with an instruction that names {word!r}.")


class Lanes(Protocol):
    """`playing` has a flag for each lane. The others' observations and actions mean nothing."""

    def __len__(self) -> int: ...

    def see(self, model: TrainedAgent, playing: np.ndarray) -> tuple[Seen, np.ndarray]:
        """Begins an episode wherever one is needed. Also returns which lanes are at their first step."""

    def step(self, action: Mapping[str, Any], playing: np.ndarray) -> Iterator[tuple[int, Ending]]:
        """Yields each lane whose episode has ended."""


def lane_seeds(seed: int, lanes: int) -> list[int]:
    return (np.random.SeedSequence(seed).generate_state(lanes) % 2**31).tolist()


class Copies:
    """With `naming`, an episode whose first instruction lacks that word is skipped."""

    def __init__(
        self, envs: Sequence[Any], seeds: Sequence[int], naming: str | None = None, patience: int = PATIENCE
    ) -> None:
        self.steppers, self._naming, self._patience = list(map(Stepper, envs, seeds)), naming, patience
        self._is_over = np.ones(len(envs), bool)
        self._scripts: dict[int, Iterator[Any]] = {}

    def __len__(self) -> int:
        return len(self.steppers)

    def _begin(self, playing: np.ndarray, heard: Callable[[Any], Any] = str) -> np.ndarray:
        first = playing & self._is_over
        for stepper in (self.steppers[lane] for lane in np.flatnonzero(first)):
            for _ in range(self._patience):
                stepper.reset()
                if self._naming is None or is_named(self._naming, str(heard(stepper.observation))):
                    break
            else:
                raise NeverNamed(self._naming, self._patience)
        self._is_over &= ~first
        return first

    def see(self, model: TrainedAgent, playing: np.ndarray) -> tuple[Seen, np.ndarray]:
        first = self._begin(playing, lambda observation: instruction_of(model, observation))
        seen = {lane: see(model, self.steppers[lane].observation) for lane in np.flatnonzero(playing).tolist()}
        # An idle lane is shown a playing one's frame, so that the batch keeps its shape.
        return stacked([seen.get(lane) or seen[min(seen)] for lane in range(len(self))]), first

    def _step(self, actions: Mapping[int, Any]) -> Iterator[tuple[int, Ending]]:
        for lane, action in actions.items():
            if ending := self.steppers[lane].step(action):
                self._is_over[lane] = True
                yield lane, ending

    def step(self, action: Mapping[str, Any], playing: np.ndarray) -> Iterator[tuple[int, Ending]]:
        flat = {lane: {name: part[lane] for name, part in action.items()} for lane in np.flatnonzero(playing).tolist()}
        return self._step({lane: self.steppers[lane].action_of(own) for lane, own in flat.items()})

    def step_by(self, script: Script, playing: np.ndarray) -> Iterator[tuple[int, Ending]]:
        self._scripts |= {
            lane: script(self.steppers[lane].env) for lane in np.flatnonzero(self._begin(playing)).tolist()
        }
        return self._step({lane: next(self._scripts[lane]) for lane in np.flatnonzero(playing).tolist()})

    def close(self) -> None:
        for stepper in self.steppers:
            stepper.env.close()


def _info_of(info: dict[str, Any], lane: int) -> dict[str, Any]:
    """A lane's own, of the step that ended its episode."""
    if "final_info" in info and info["_final_info"][lane]:
        return _info_of(info["final_info"], lane)
    names = [name for name in ("outcome", "is_success", "success") if name in info and info[f"_{name}"][lane]]
    return {name: info[name][lane] for name in names}


def check_texts_arrive(env: Any) -> None:
    """Gymnasium reads a plain `Text` from shared memory only once, before any reset, so it stays "000…" for ever."""
    from gymnasium.spaces import Text

    from ...envs.shared_text import SharedText

    spaces = [space for _, space in leaves(env.unwrapped.single_observation_space) if isinstance(space, Text)]
    if getattr(env.unwrapped, "shared_memory", False) and not all(isinstance(each, SharedText) for each in spaces):
        raise InputError(
            "An AsyncVectorEnv with shared memory never passes on a Text observation, so the agent would not hear "
            "its task. Make it with shared_memory=False."
        )


class Vector:
    """It may reset its lanes in any of Gymnasium's ways. An episode that lacks `naming` is played, and not counted."""

    def __init__(self, env: Any, seed: int, naming: str | None) -> None:
        from gymnasium.vector import AutoresetMode

        self._env, self._naming, lanes = env, naming, env.num_envs
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)).name
        self._steps, self._returns, self._skipped = np.zeros(lanes, int), np.zeros(lanes), 0
        self._counts, self._resetting = np.ones(lanes, bool), np.zeros(lanes, bool)
        self._observation, _ = env.reset(seed=seed)

    def __len__(self) -> int:
        return self._env.num_envs

    def see(self, model: TrainedAgent, playing: np.ndarray) -> tuple[Seen, np.ndarray]:
        seen, first = see(model, self._observation), self._steps == 0
        for lane in np.flatnonzero(first).tolist():
            self._counts[lane] = self._naming is None or is_named(self._naming, str(seen.text[lane]))
        return seen, first

    def step(self, action: Mapping[str, Any], playing: np.ndarray) -> Iterator[tuple[int, Ending]]:
        from gymnasium.vector.utils import concatenate, create_empty_array

        env, space, steps, returns = self._env, self._env.single_action_space, self._steps, self._returns
        each = [nested_action(space, {name: part[lane] for name, part in action.items()}) for lane in range(len(self))]
        empty: Any = create_empty_array(space, len(self))
        self._observation, rewards, terminated, truncated, info = env.step(concatenate(space, each, empty))
        steps += ~self._resetting
        returns += np.where(self._resetting, 0, rewards)
        ended = (terminated | truncated) & ~self._resetting
        for lane in np.flatnonzero(ended & self._counts & playing).tolist():
            timed_out, total = bool(not terminated[lane]), checked_return(float(returns[lane]))
            yield lane, Ending(stated_outcome(_info_of(info, lane), timed_out), timed_out, total, int(steps[lane]))
        self._skipped = 0 if (ended & self._counts).any() else self._skipped + ended.sum()
        if self._skipped > PATIENCE:
            raise NeverNamed(self._naming, PATIENCE)
        if steps.max() >= STEP_LIMIT:
            raise InputError(f"An episode has taken {STEP_LIMIT:,} steps. Give the environment max_episode_steps.")
        steps[ended], returns[ended], self._resetting = 0, 0, ended & (self._mode == "NEXT_STEP")
        if self._mode == "DISABLED" and ended.any():
            self._observation, _ = env.reset(options={"reset_mask": ended})
