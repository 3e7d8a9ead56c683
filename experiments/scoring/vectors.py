"""Plays an agent in a Gymnasium vector environment, whichever way that resets its lanes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...data.errors import InputError
from ...data.phrases import is_named
from ...data.spaces import leaves, nested_action
from ...envs.stepping import STEP_LIMIT, Ending, checked_return, stated_outcome
from .actor import Actor

PATIENCE = 2000  # episodes in a row whose instruction lacks the word that is to be scored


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


def play_vector(env: Any, actor: Actor, episodes: int, seed: int, naming: str | None) -> Iterator[Ending]:
    """Each lane plays an even share, so that short episodes are not favoured."""
    from gymnasium.vector import AutoresetMode
    from gymnasium.vector.utils import concatenate, create_empty_array

    mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    space, lanes = env.single_action_space, env.num_envs
    left = np.array([len(range(lane, episodes, lanes)) for lane in range(lanes)])
    steps, returns, skipped = np.zeros(lanes, int), np.zeros(lanes), 0
    counts, resetting = np.ones(lanes, bool), np.zeros(lanes, bool)
    observation, _ = env.reset(seed=seed)
    batch: Any = create_empty_array(space, lanes)
    while left.any():
        seen = actor.see(observation)
        for lane in np.flatnonzero(steps == 0).tolist():
            counts[lane] = naming is None or is_named(naming, str(seen.text[lane]))
        action = actor.choose(seen, steps == 0)
        each = [nested_action(space, {name: part[lane] for name, part in action.items()}) for lane in range(lanes)]
        observation, rewards, terminated, truncated, info = env.step(concatenate(space, each, batch))
        steps += ~resetting
        returns += np.where(resetting, 0, rewards)
        ended = (terminated | truncated) & ~resetting
        for lane in np.flatnonzero(ended & counts & (left > 0)).tolist():
            timed_out = bool(not terminated[lane])
            total = checked_return(float(returns[lane]))
            yield Ending(stated_outcome(_info_of(info, lane), timed_out), timed_out, total, int(steps[lane]))
            left[lane] -= 1
        skipped = 0 if (ended & counts).any() else skipped + ended.sum()
        if skipped > PATIENCE:
            raise InputError(f"None of {PATIENCE:,} episodes began with an instruction that names {naming!r}.")
        if steps.max() >= STEP_LIMIT:
            raise InputError(f"An episode has taken {STEP_LIMIT:,} steps. Give the environment max_episode_steps.")
        steps[ended], returns[ended], resetting = 0, 0, ended & (mode is AutoresetMode.NEXT_STEP)
        if mode is AutoresetMode.DISABLED and ended.any():
            observation, _ = env.reset(options={"reset_mask": ended})
