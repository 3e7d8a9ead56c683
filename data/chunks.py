"""How chunks of continuous actions are scaled for learning. All of it follows from the demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .demonstrations import Demonstrations

FOLLOWS = 0.95  # the correlation from which a number of an action is taken for a target of a number of the state
SAMPLED_STEPS = 2**14
GLITCHES = 2  # so many steps at either extreme do not count towards a scale


@dataclass(frozen=True)
class Scaling:
    """One continuous number of an action is learned as (action − gain × state − mean) / deviation."""

    relative_to: str | None
    """The number of the state that it is a target for, if any."""
    gain: float
    """From that number's units to the action's."""
    mean: tuple[float, ...]
    """For each step of a chunk, as is the deviation."""
    deviation: tuple[float, ...]


def chunk_rows(rows: np.ndarray, length: int, starts: np.ndarray, total: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, so many steps from it on, and which are within its episode. The others repeat its last."""
    last = np.append(starts, total)[np.searchsorted(starts, rows, "right")][..., None] - 1
    following = rows[..., None] + np.arange(length)
    return np.minimum(following, last), following <= last


def _without_glitches(values: np.ndarray) -> np.ndarray:
    ordered, spared = np.sort(values, axis=0), min(GLITCHES, len(values) // 100)
    return values.clip(ordered[spared], ordered[-1 - spared])


def _is_switch(action: np.ndarray) -> bool:
    """Whether it mostly rests at its two ends, as a gripper does. Relative to its state, that would creep shut."""
    margin = np.ptp(action) / 10
    shares = (action <= action.min() + margin).mean(), (action >= action.max() - margin).mean()
    return bool(min(shares) > 0.1 and sum(shares) > 0.7)


def _followed(action: np.ndarray, states: np.ndarray) -> tuple[int | None, float]:
    """The number of the state that goes most closely with this one of the action, and the ratio of their units."""
    action, states = (values - values.mean(axis=0) for values in map(_without_glitches, (action, states)))
    scales = action.std() * states.std(axis=0)
    correlations = np.divide(action @ states / len(action), scales, out=np.zeros_like(scales), where=scales > 0)
    if correlations.max(initial=0) < FOLLOWS or _is_switch(action):
        return None, 0.0
    best = int(correlations.argmax())
    return best, float(action.std() / states[:, best].std())


def fit_scalings(data: Demonstrations, rows: np.ndarray, length: int, state_names: Sequence[str]) -> dict[str, Scaling]:
    """For each continuous field, in chunks of `length` steps that begin at `rows`."""
    if not data.ranges:
        return {}
    rows = np.random.default_rng(0).choice(rows, min(len(rows), SAMPLED_STEPS), replace=False)
    read, scalings = data.steps.reader(), {}
    following = chunk_rows(rows, length, data.breaks(), len(data))[0]
    chunks = np.stack([data.actions(read(column)["movement"]).astype(np.float32) for column in following.T], axis=1)
    states = read(rows)["state"].astype(float) if state_names else np.zeros((len(rows), 0))
    for name, values in zip(data.movement, np.moveaxis(chunks, -1, 0), strict=True):
        if name in data.ranges:
            index, gain = _followed(values[:, 0].astype(float), states)
            relative = _without_glitches(values - (0.0 if index is None else gain * states[:, [index]]))
            moments = (tuple(moment(relative, axis=0, dtype=float).tolist()) for moment in (np.mean, np.std))
            scalings[name] = Scaling(None if index is None else state_names[index], gain, *moments)
    return scalings
