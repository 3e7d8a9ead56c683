"""The two tasks: their wordings, their rules, and a script that does them from the true state."""

from typing import NamedTuple

import numpy as np

from ..types import RUNNING, SUCCESS, WRONG_OBJECT
from .simulation import OPENING, REACH

WORDINGS = {
    "pick_up": ("Pick up the {}.", "Lift the {}.", "Grab the {}, please.", "Take the {} off the table."),
    "put_in_bowl": (
        "Put the {} in the bowl.",
        "Drop the {} into the bowl.",
        "Move the {} to the bowl, please.",
        "The {} goes in the bowl.",
    ),
}
TIME_LIMIT = 40
LIFTED, DISTURBED = 0.08, 0.04  # above where an object stood: the right one, and any other
CLEAR = 0.115  # the fingertips pass over every object at this height
CARRYING = 0.1  # and a held object over the bowl's rim
ALIGNED, GRASP_DEPTH, LOWEST = 0.012, 0.02, 0.0


class Goal(NamedTuple):
    task: str
    slot: int


def outcome(scene: np.ndarray, goal: Goal) -> int:
    is_other = np.arange(len(scene["kinds"])) != goal.slot
    if (is_other & scene["held"] & (scene["raised"] > DISTURBED)).any():
        return WRONG_OBJECT
    is_lifted = scene["held"][goal.slot] and scene["raised"][goal.slot] > LIFTED
    return SUCCESS if (is_lifted if goal.task == "pick_up" else scene["in_bowl"][goal.slot]) else RUNNING


def _towards(offset: np.ndarray, rise: float, grip: float) -> np.ndarray:
    across = offset / max(REACH, np.abs(offset).max())
    return np.array([*across, np.clip(rise / REACH, -1, 1), grip], np.float32)


def scripted_action(scene: np.ndarray, goal: Goal) -> np.ndarray:
    """It has no memory, so it recovers from any state that noise leaves."""
    thing, hand = scene["positions"][goal.slot], scene["hand"]
    if scene["held"][goal.slot]:
        offset = scene["bowl"] - thing[:2]
        if goal.task == "pick_up" or (hand[2] < CARRYING and np.abs(offset).max() > 3 * ALIGNED):
            return _towards(0 * offset, REACH, 1)
        return _towards(offset, CLEAR + GRASP_DEPTH - hand[2], np.abs(offset).max() > 2 * ALIGNED)
    offset, grasp = thing[:2] - hand[:2], max(thing[2] - GRASP_DEPTH, LOWEST)
    distance, is_down = np.abs(offset).max(), hand[2] < grasp + ALIGNED
    if is_down and distance < 2 * ALIGNED and scene["opening"] > ALIGNED:
        return _towards(offset, grasp - hand[2], 1)
    if distance < (2 if hand[2] < CLEAR - ALIGNED else 1.5) * ALIGNED and scene["opening"] > OPENING - ALIGNED:
        return _towards(offset, grasp - hand[2], 0)
    # It comes down as it comes near, and keeps its cameras on the table until then.
    height = CLEAR + min(max(distance - REACH, 0), REACH * 1.5)
    return _towards(offset * (hand[2] > CLEAR - 2 * ALIGNED), height - hand[2], 0)
