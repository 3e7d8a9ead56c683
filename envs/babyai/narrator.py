"""Synthetic captions of a BabyAI view."""

import random
from collections.abc import Sequence

OPENINGS = ("{}", "{}", "there is {}", "i see {}")
NOTHING_IN_VIEW = "nothing here"
# People do not always give both the colour and the kind.
MENTIONS = {"a {color} {kind}": 0.7, "a {kind}": 0.15, "a {color} object": 0.15}
TWO_OBJECTS = 0.25


def describe(rng: random.Random, in_view: Sequence[tuple[str, str]]) -> str:
    """Mentions one or two of the objects, each a colour and a kind."""
    if not in_view:
        return NOTHING_IN_VIEW
    chosen = rng.sample(in_view, 2 if len(in_view) > 1 and rng.random() < TWO_OBJECTS else 1)
    forms = rng.choices(list(MENTIONS), list(MENTIONS.values()), k=len(chosen))
    mentions = [form.format(color=color, kind=kind) for form, (color, kind) in zip(forms, chosen, strict=True)]
    return rng.choice(OPENINGS).format(" and ".join(mentions))
