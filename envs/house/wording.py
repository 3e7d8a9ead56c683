"""Instructions in free words, from the rules in wordings.toml. They are synthetic, like the narrator's captions."""

import math
import random
import re
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...data.vocabulary import split_words
from .grammar import draw, tidied
from .kinds import COLORS, Kind
from .narrator import BESIDE, NEIGHBOUR_RANGE, SYNONYM_RATE
from .tasks import with_article
from .types import NOTHING, PORTABLES_PER_ROOM, State

MAX_WORDS = 24
SLOTS = ("object", "an_object", "color", "other", "landmark")
LISTENERS = ("robot", "friend")  # People say the first, which is also a kind of object, and so may be held out.
PRELIMINARIES = ("go_to", "is_there")  # tasks that an instruction may ask for on the way to another
NEEDLESS_COLOR, NEGATED = 0.15, 0.3  # shares of the demonstrations' instructions
_SLOT = re.compile(r"\{(\w+)\}")
_QUESTION = re.compile(r"(what|which|where|is|does|can|could|would|will|how|why|do (you|we)|have (you|we))\b", re.I)


class Subject(NamedTuple):
    """What an instruction may say of its episode."""

    kind: Kind
    color: str | None  # none, if the object is absent
    has_twin: bool
    others: Sequence[Kind]  # in the avatar's room, the companion first
    landmark: Kind
    neighbour: Kind | None
    listener: str  # what the speaker calls the agent


def subject_of(kinds: Sequence[Kind], kind: Kind, state: State, unnamed: Collection[str] = ()) -> Subject:
    """`state` is an episode's first, in NumPy arrays, and `kind` what it is about. It leaves out `unnamed` kinds."""
    things, target = state.scene.things, int(state.goal.target)
    present = [kinds[index] for index in things.kind]
    in_room = [*range(1, PORTABLES_PER_ROOM[0]), 0]
    others = [thing for thing in in_room if present[thing] != kind and present[thing].name not in unnamed]
    near = [thing for thing in others if math.dist(things.position[thing], things.position[0]) < NEIGHBOUR_RANGE]
    return Subject(
        kind,
        None if target == NOTHING else list(COLORS)[things.color[target]],
        present.count(kind) > 1,
        [present[thing] for thing in others],
        present[int(state.goal.landmark)],
        present[near[0]] if near and target == 0 else None,
        next(name for name in LISTENERS if name not in unnamed),
    )


def slots_in(template: str) -> list[str]:
    return _SLOT.findall(template)


def filled(template: str, subject: Subject) -> str:
    """`template` with its SLOTS filled. Any other text stays as it is. A twin's name comes with its colour."""
    named_alone = "{color}" in template or not subject.has_twin
    name = subject.kind.name if named_alone else f"{subject.color} {subject.kind.name}"
    values = (
        name,
        with_article(name),
        subject.color or next(iter(COLORS)),
        subject.others[0].name,
        subject.landmark.name,
    )
    words = dict(zip(SLOTS, values, strict=True))
    return _SLOT.sub(lambda slot: words[slot[1]], template)


@cache
def _rules() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8"))


def tasks_asked(text: str) -> list[str]:
    """Those whose cue `text` has. Finding or lifting a thing counts only if nothing further is asked."""
    words = " ".join(split_words(text.replace("{color}", "")))
    found = [task for task, rules in _rules()["tasks"].items() if re.search(rf"\b({rules['cue']})\b", words)]
    found = [task for task in found if task not in PRELIMINARIES] or found
    return [task for task in found if task != "lift" or not any(other.startswith("put") for other in found)]


def _sentence(rng: random.Random, task: str, form: str, unseen: bool, slots: dict[str, str]) -> str:
    rules = _rules()["shared"] | _rules()["tasks"][task]
    core = rng.choice((_rules()["unseen"] if unseen else rules)[form])
    opening, core, closing = (draw(rules, part, rng) for part in ("<opening>", core, "<closing>"))
    is_question = _QUESTION.match(re.split(r"[.?] ", core)[-1].strip())
    text = tidied(f"{opening} {core}{closing}{'?' if is_question else '.'}".format(**slots))
    return text if len(split_words(text)) <= MAX_WORDS else _sentence(rng, task, form, unseen, slots)


def _slots(rng: random.Random, subject: Subject, name: str, other: Kind) -> dict[str, str]:
    place = f"{rng.choice(BESIDE)} the {subject.neighbour.name}" if subject.neighbour else ""
    nouns = {"object": name, "other": other.name, "landmark": subject.landmark.name}
    return nouns | {"place": place, "listener": subject.listener}


def demonstrated(rng: random.Random, task: str, subject: Subject) -> str:
    """An instruction for a demonstration."""
    kind = subject.kind
    name = rng.choice(kind.synonyms) if kind.synonyms and rng.random() < SYNONYM_RATE else kind.name
    if subject.has_twin or (subject.color and task != "ask_color" and rng.random() < NEEDLESS_COLOR):
        name = f"{subject.color} {name}"
    form = "negation" if subject.others and rng.random() < NEGATED else "request"
    return _sentence(rng, task, form, False, _slots(rng, subject, name, rng.choice(subject.others or [kind])))


def unseen(rng: random.Random, task: str, subject: Subject, negated: bool) -> str:
    """An instruction of a form that no demonstration has. If `negated`, it also names an object that is not meant."""
    slots = _slots(rng, subject, filled("{object}", subject), subject.others[0])
    return _sentence(rng, task, "negation" if negated else "request", True, slots)
