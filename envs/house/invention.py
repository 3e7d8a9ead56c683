"""Made-up kinds of object, with made-up names: as many as are wanted, each unlike all before it."""

import itertools
import math
import random
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...data.errors import InputError
from .kinds import MAIN, SHAPES, TRIMS, Kind, Part, built_in_kinds

MOST_KINDS = 20_000  # so that the numbers of all instructions fit 31 bits
MOST_PARTS = 6  # as the built-in kinds have: the renderer's time grows with the largest count
LONGEST_SIDE, LEAST_HEIGHT = (0.5, 0.7), 0.18
X, Y, Z = range(3)
# Kinds are compared in plan and two elevations, with pixels about as large as the agent's are from 2 m.
PIXELS, PIXEL = 16, 0.045
LEAST_PIXELS, LEAST_MAIN, LEAST_DIFFERENCE = 110, 0.45, 0.25  # the last two as shares of a kind's pixels
TONES = {MAIN: 1, "dark": 2, "wood": 2, "steel": 3, "paper": 3, "tan": 3}
CONSONANTS, VOWELS = "bdfgklmnprtvz", "aeiou"
LETTERS = (CONSONANTS, VOWELS) * 3 + ("gkpvz",)  # few English words of this pattern end so
NAME_STRIDE = 524_287  # a prime, so that every number gets another name


class _Solid(NamedTuple):
    shape: str
    at: np.ndarray
    size: np.ndarray
    paint: str


def _paint(rng: random.Random, main_chance: float) -> str:
    return MAIN if rng.random() < main_chance else rng.choice([*TRIMS])


def _between(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _along(axis: int, length: float) -> np.ndarray:
    return length * (np.arange(3) == axis)


def _body(rng: random.Random) -> list[_Solid]:
    """Up to three solids, in a stack or a row. One may be a mere stem."""
    axis, count = rng.choice((X, Z, Z)), rng.choice((1, 2, 2, 3))
    shapes = ("box", "ellipsoid", f"cylinder_{'xyz'[axis]}") * 2 + tuple(SHAPES)
    stem, end, solids = rng.randrange(2 * count + 1) if count > 1 else None, 0.0, []
    for index in range(count):
        size = np.full(3, rng.uniform(0.05, 0.1) if index == stem else rng.uniform(0.18, 0.55))
        size[Y] *= rng.choice((1, 1, _between(rng, 0.35, 1.3)))
        size[axis] = _between(rng, 0.15 if index == stem or count == 1 else 0.06, 0.5)
        at = _along(axis, end + size[axis] / 2) + _along(Z - axis, rng.choice((0, 0, rng.uniform(-0.1, 0.1))))
        solids.append(_Solid(rng.choice(shapes), at, size, _paint(rng, 0.3 if index == stem else 0.75)))
        end += 0.88 * size[axis]
    return solids


def _bands(rng: random.Random, host: _Solid) -> list[_Solid]:
    axis = rng.choice([axis for axis in (X, Y, Z) if not SHAPES[host.shape][axis]] or (X, Y, Z))
    size, shape = host.size + 0.025, "box" if host.shape == "box" else f"cylinder_{'xyz'[axis]}"
    size[axis] *= rng.uniform(0.12, 0.3)
    offset, paint = rng.uniform(0.2, 0.5), rng.choice([*TRIMS])
    places = (0,) if host.shape == "ellipsoid" else rng.choice(((0,), (offset,), (-offset, offset)))
    return [_Solid(shape, host.at + _along(axis, place * host.size[axis]), size, paint) for place in places]


def _knobs(rng: random.Random, host: _Solid) -> list[_Solid]:
    """One on a side or on top, or a mirrored pair: handles, ears, wheels, legs and chimneys."""
    size = np.array([_between(rng, 0.05, 0.28) for _ in range(3)])
    axis, way = rng.choice(((X, 1), (X, -1), (Y, 1), (Z, 1), (Z, 1), (Z, -1)))
    offset = np.array([rng.choice((0, rng.uniform(-0.4, 0.4))) for _ in range(3)]) * host.size
    offset[axis] = way * (0.45 * host.size[axis] + 0.35 * size[axis])
    mirror = rng.choice((None, X, Y, Y))
    if mirror not in (None, axis):
        offset[mirror] = 0.35 * host.size[mirror]
    offsets = [offset] if mirror is None else [offset, offset * (1 - _along(mirror, 2))]
    shape, paint = rng.choice([*SHAPES]), _paint(rng, 0.45)
    return [_Solid(shape, host.at + offset, size, paint) for offset in offsets]


def _bars(rng: random.Random, host: _Solid) -> list[_Solid]:
    """One through the host, or a cross: wings, arms and axles."""
    length, breadth, depth = max(host.size[:2]) + rng.uniform(0.1, 0.35), *(_between(rng, 0.04, 0.18) for _ in range(2))
    sizes = [np.array([length, breadth, depth]), np.array([breadth, length, depth])]
    at = host.at + _along(Z, rng.uniform(-0.45, 0.5) * host.size[Z])
    shape, paint = rng.choice(("box", "ellipsoid")), _paint(rng, 0.5)
    return [_Solid(shape, at, size, paint) for size in rng.sample(sizes, rng.choice((1, 1, 2)))]


def _inlay(rng: random.Random, host: _Solid) -> list[_Solid]:
    """A patch that shows on top, or on two opposite sides."""
    axis, size = rng.choice((X, Y, Z, Z)), host.size * rng.uniform(0.35, 0.85)
    size[axis] = 0.03 if axis == Z else host.size[axis] + 0.02
    shape = rng.choice(("box", f"cylinder_{'xyz'[axis]}"))
    return [_Solid(shape, host.at + _along(Z, (axis == Z) * host.size[Z] / 2), size, rng.choice([*TRIMS]))]


def _draw_parts(rng: random.Random) -> tuple[Part, ...]:
    """Standing on the floor, centred, and longer than wide."""
    solids = _body(rng)
    hosts, weights = list(solids), [solid.size.prod() for solid in solids]
    for _ in range(rng.randint(1, 3)):
        added = rng.choice((_bands, _knobs, _knobs, _bars, _inlay))(rng, rng.choices(hosts, weights)[0])
        solids += added * (len(solids) + len(added) <= MOST_PARTS)
    at, size = np.array([solid.at for solid in solids]), np.array([solid.size for solid in solids])
    low, high = (at - size / 2).min(axis=0), (at + size / 2).max(axis=0)
    scale = rng.uniform(*LONGEST_SIDE) / (high - low).max()
    at, size = scale * (at - np.append((low + high)[:2] / 2, low[Z])), scale * size
    shapes = [solid.shape for solid in solids]
    if (high - low)[Y] > (high - low)[X]:
        turned = {"cylinder_x": "cylinder_y", "cylinder_y": "cylinder_x"}
        at, size, shapes = at[:, [Y, X, Z]], size[:, [Y, X, Z]], [turned.get(shape, shape) for shape in shapes]
    places, sizes = (map(tuple, values.round(3).tolist()) for values in (at, size))
    return tuple(map(Part, shapes, places, sizes, (solid.paint for solid in solids)))


def _drawings(kind: Kind) -> np.ndarray:
    """`[view, pixel, pixel]`, seen along each axis: the tone of the foremost part, or zero."""
    at, half = np.array([part.at for part in kind.parts]), np.array([part.size for part in kind.parts]) / 2
    roundness, tones = np.array([SHAPES[part.shape] for part in kind.parts]), [TONES[p.paint] for p in kind.parts]
    centres = PIXEL * (np.arange(PIXELS) + 0.5 - np.array([PIXELS / 2, PIXELS / 2, 0])[:, None])
    offsets = ((centres - at[..., None]) / half[..., None]) ** 2  # [part, axis, pixel]
    views = []
    for depth, (first, second) in enumerate(((Y, Z), (X, Z), (X, Y))):
        down, across = offsets[:, first, :, None], offsets[:, second, None]
        is_round = (roundness[:, first] & roundness[:, second])[:, None, None]
        covers = np.where(is_round, down + across, np.maximum(down, across)) <= 1
        foremost = np.where(covers, (at + half)[:, depth, None, None], -np.inf).argmax(axis=0)
        views.append(np.take(tones, foremost) * covers.any(axis=0))
    return np.stack(views)


def _as_bits(drawings: np.ndarray) -> np.ndarray:
    """`[2, word]`: the two bits of each pixel's tone."""
    return np.packbits([drawings.ravel() & 1, drawings.ravel() >> 1], axis=1).view(np.uint64)


def _least_difference(drawings: np.ndarray, others: np.ndarray) -> float:
    """From any of `others`, which are bits, as a share of the pixels that either covers."""
    low, high = _as_bits(drawings)
    differing = np.bitwise_count((others[:, 0] ^ low) | (others[:, 1] ^ high)).sum(axis=1)
    return (differing / np.bitwise_count(others[:, 0] | others[:, 1] | low | high).sum(axis=1)).min()


def _name(number: int) -> str:
    digits = np.unravel_index(number * NAME_STRIDE % math.prod(map(len, LETTERS)), [*map(len, LETTERS)])
    return "".join(letters[digit] for letters, digit in zip(LETTERS, digits, strict=True))


def _invented(seed: int, room: int) -> Iterator[Kind]:
    rng, known = random.Random(f"kinds {seed}"), [_as_bits(_drawings(kind)) for kind in built_in_kinds()]
    seen, count = np.resize(known, (len(known) + room, *known[0].shape)), len(known)
    while True:
        kind = Kind(_name(seed * MOST_KINDS + count), _draw_parts(rng))
        drawings = _drawings(kind)
        pixels, turned_round = np.count_nonzero(drawings), np.stack([drawings[X], *drawings[Y:, ::-1]])
        is_plain = kind.height >= LEAST_HEIGHT and pixels >= LEAST_PIXELS
        is_coloured = np.count_nonzero(drawings == TONES[MAIN]) >= LEAST_MAIN * pixels
        differences = (_least_difference(views, seen[:count]) for views in (drawings, turned_round))
        if is_plain and is_coloured and min(differences) >= LEAST_DIFFERENCE:
            seen[count] = _as_bits(drawings)
            count += 1
            yield kind


@lru_cache(maxsize=4)
def generated_kinds(count: int, seed: int = 0) -> tuple[Kind, ...]:
    """The first `count` portable kinds of this seed. Any two differ in a quarter of their pixels, or more."""
    if not 0 <= count <= MOST_KINDS:
        raise InputError(f"There can be from 0 to {MOST_KINDS:,} generated kinds, not {count:,}.")
    return tuple(itertools.islice(_invented(seed, count), count))
