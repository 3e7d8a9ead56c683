"""What an actor will not act on, because it cannot know what is meant."""

import numpy as np

from ...data.errors import InputError
from ...data.phrasing import unknown_object
from ...data.vocabulary import split_words
from ..training.models import TrainedAgent

OTHER_UNITS = 5  # a state that is so many times too large or too small is taken to be in other units


def check_typed(model: TrainedAgent, text: str) -> None:
    """What a person types on a page needs a word, even if the agent was trained without any."""
    if not split_words(text):
        raise InputError("Type at least one word.")
    model.hear([text])  # refuses one that is too long


def check_instruction(model: TrainedAgent, text: str) -> None:
    words, unknown = model.vocabulary.split(text), model.vocabulary.unknown_words(text)
    if not (words or model.phrasing.silence):
        raise InputError("The task is empty, and every demonstration had one. Say what the agent is to do.")
    named = {*model.learned, *(word for name in model.origin.held_out for word in name.split())} - set(unknown)
    if strange := unknown and unknown_object(model.phrasing, words, unknown, named):
        raise InputError(
            f"The agent does not know {', '.join(map(repr, dict.fromkeys(strange)))}, so {text!r} is about nothing "
            "that it knows. Use a word of its instructions or captions, or teach it the new one."
        )


def check_units(model: TrainedAgent, states: np.ndarray) -> None:
    """Refuses `[lane, number]` if it is far larger or smaller than any demonstrated state.

    A joint that hardly moved may well lie many spans away, so the spans alone do not decide.
    """
    start = 0
    for name, spans in model.observed.states.items():
        (low, high), own, start = np.array(spans).T, states[:, start : start + len(spans)], start + len(spans)
        largest, least = np.maximum(-low, high), np.abs(np.clip(0, low, high))
        moved = (high > low) & (largest > 0)  # the agent ignores the others
        if not moved.any():
            continue
        too_large = moved & (np.abs(own) > OTHER_UNITS * np.maximum(largest, np.median(largest[moved])))
        sizes = np.linalg.norm(own * moved, axis=1, keepdims=True)
        too_small = OTHER_UNITS * sizes < np.linalg.norm(least * moved)
        for lane, index in np.argwhere(too_large | (too_small & (least * moved == (least * moved).max())))[:1]:
            raise InputError(
                f"Number {index} of {name} is {own[lane, index]:g}, and the demonstrations had {low[index]:g} to "
                f"{high[index]:g}. Give the state in the dataset's units, such as radians for radians."
            )
