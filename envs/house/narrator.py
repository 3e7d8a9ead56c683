"""A scripted narrator. Its captions are synthetic: they stand in for the ones that people wrote (A.2, A.3)."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .kinds import COLORS, Kind
from .tasks import with_article
from .types import Scene

VISIBLE_SHARE = 0.004  # of the frame's pixels
FURNITURE_INTEREST = 0.15
SYNONYM_RATE = 0.1
NEIGHBOUR_RANGE = 2.0
MAX_WORDS = 13
NOTHING_IN_VIEW = (
    "i can see the wall and the floor",
    "there is only a wall here",
    "an empty part of the room",
)
OPENINGS = ("there is {}", "i can see {}", "{}", "{}")
# A varied narrator joins one of each.
LEADS = ("", "", "", "", "now ", "here ", "from here ", "ahead ")
VARIED_OPENINGS = (*OPENINGS, "i see {}", "that is {}", "this is {}", "we have {}", "i am looking at {}", "i notice {}")
BESIDE = ("near", "near", "close to", "next to", "beside")


class Sighting(NamedTuple):
    """A thing in a frame."""

    kind: Kind
    color: str
    position: tuple[float, float, float]
    distance: float  # from the avatar
    share: float  # of the frame's pixels
    held: bool


class Narrator(NamedTuple):
    kinds: Sequence[Kind]
    error_rate: float = 0.0
    """The chance that a mention has the wrong colour or the wrong noun."""
    varied: bool = False
    """Begin in many more ways, and spell colour both ways."""

    def _mention(self, rng: random.Random, thing: Sighting, color_rate: float) -> str:
        kind, color = thing.kind, thing.color
        if rng.random() < self.error_rate:
            if rng.random() < 0.5:
                color = rng.choice([other for other in COLORS if other != color])
            else:
                kind = rng.choice([k for k in self.kinds if k is not kind and k.portable == kind.portable])
        noun = rng.choice(kind.synonyms) if kind.synonyms and rng.random() < SYNONYM_RATE else kind.name
        if rng.random() >= color_rate:
            return noun
        if rng.random() >= 0.1:
            return f"{color} {noun}"
        return f"{color} {rng.choice(('color', 'colour')) if self.varied else 'color'} {noun}"

    def _surroundings(self, rng: random.Random, subject: Sighting, others: list[Sighting]) -> list[str]:
        """Clauses that place the subject, the more telling first."""
        if subject.held:
            return ["in my hand"]
        clauses = []
        stacked = [other for other in others if _rests_on(subject, other) or _rests_on(other, subject)]
        if stacked and subject.kind.portable:
            clauses.append(f"on the {self._mention(rng, stacked[0], 0.7)}")
        elif stacked:
            clauses.append(f"with {with_article(self._mention(rng, rng.choice(stacked), 0.9))} on it")

        nearby = [
            other
            for other in others
            if other not in stacked and math.dist(other.position, subject.position) < NEIGHBOUR_RANGE
        ]
        if nearby and rng.random() < 0.85:
            other = highlight(rng, nearby)
            further = other.distance - subject.distance
            relation = "in front of" if further > 0.8 else "behind" if further < -0.8 else rng.choice(BESIDE)
            clauses.append(f"{relation} the {self._mention(rng, other, 0.8)}")
        if subject.position[2] == 0 and not stacked and (not clauses or rng.random() < 0.3):
            clauses.insert(0, "on the floor")
        return clauses

    def describe(self, rng: random.Random, in_view: Sequence[Sighting], subject: Sighting | None = None) -> str:
        """One caption of a highlighted object and its surroundings. By default it highlights one itself."""
        if not in_view:
            return rng.choice(NOTHING_IN_VIEW)
        subject = subject or highlight(rng, in_view)
        opening = rng.choice(LEADS) + rng.choice(VARIED_OPENINGS) if self.varied else rng.choice(OPENINGS)
        caption = opening.format(with_article(self._mention(rng, subject, 0.95)))
        for clause in self._surroundings(rng, subject, [other for other in in_view if other is not subject]):
            if len(f"{caption} {clause}".split()) <= MAX_WORDS:
                caption = f"{caption} {clause}"
        return caption


def _rests_on(thing: Sighting, furniture: Sighting) -> bool:
    surface = furniture.kind.surface
    return (
        surface is not None
        and math.isclose(thing.position[2], surface.height, abs_tol=1e-3)
        and math.dist(thing.position[:2], furniture.position[:2]) < max(furniture.kind.half_size)
    )


def highlight(rng: random.Random, in_view: Sequence[Sighting]) -> Sighting:
    """Picks an object, favouring the prominent and the portable."""
    weights = [math.sqrt(s.share) * (1 if s.kind.portable else FURNITURE_INTEREST) for s in in_view]
    return rng.choices(in_view, weights)[0]


def sightings(kinds: Sequence[Kind], scenes: Scene, shares: np.ndarray) -> list[list[Sighting]]:
    """What is visible in each of a batch of scenes, as NumPy arrays, given each thing's share of its frame."""
    things, avatar, colors = scenes.things, scenes.avatar, list(COLORS)
    frames, seen = np.nonzero(shares >= VISIBLE_SHARE)
    position = things.position[frames, seen]
    columns = (
        frames,
        things.kind[frames, seen],
        things.color[frames, seen],
        position,
        np.linalg.norm(position[:, :2] - avatar.position[frames], axis=1),
        shares[frames, seen],
        avatar.held[frames] == seen,
    )
    in_view: list[list[Sighting]] = [[] for _ in shares]
    for frame, kind, color, at, *rest in zip(*(column.tolist() for column in columns), strict=True):
        in_view[frame].append(Sighting(kinds[kind], colors[color], tuple(at), *rest))
    return in_view
