"""The house's observations and actions as Gymnasium spaces."""

import string
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from ..shared_text import SharedText
from .types import MOVEMENT_RANGES

MAX_CHARACTERS = 200
CHARACTERS = f"{string.ascii_letters}{string.digits} .,?!'-…"


def _text_space(texts: Sequence[str]) -> spaces.Text:
    others = sorted(set().union(*texts) - set(CHARACTERS))
    return SharedText(max([MAX_CHARACTERS, *map(len, texts)]), min_length=0, charset=CHARACTERS + "".join(others))


def observation_space(width: int, height: int, instructions: Sequence[str] = ()) -> spaces.Dict:
    """It holds every built-in instruction, and any further `instructions`."""
    return spaces.Dict(image=spaces.Box(0, 255, (height, width, 3), np.uint8), text=_text_space(instructions))


def action_space() -> spaces.Dict:
    movement = {name: spaces.Discrete(high - low + 1, start=low) for name, (low, high) in MOVEMENT_RANGES.items()}
    return spaces.Dict([*movement.items(), ("text", _text_space(()))])
