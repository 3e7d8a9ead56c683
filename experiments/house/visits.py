"""An agent in a house, with no task but what a person tells it, and perhaps words to learn from them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import dm_env
import jax
import numpy as np

from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ...data.files import read_document, write_document
from ...data.phrases import is_named
from ...envs.house.dm_adapter import parse_action
from ...envs.house.invention import generated_kinds
from ...envs.house.kinds import COLORS
from ...envs.house.physics import aimed_at
from ...envs.house.types import NOTHING, PORTABLES, PORTABLES_PER_ROOM, RELEASE, Scene, State
from ...envs.house.wording import tasks_asked
from ...envs.house.world import TIME_LIMIT, World
from ...envs.keys import PEOPLE
from ..datasets.domains import world_of_agent
from ..reports.pages import image_url
from ..scoring.actor import Actor
from ..scoring.photos import lesson_of
from ..scoring.refusals import check_typed
from ..training.models import TrainedAgent
from ..words.learner import Learner
from ..words.teaching import learn, taught_folder
from .learner.portraits import AS_SHOWN, facing
from .learner.showing import as_learner
from .objects import new_name
from .playing import programs_of

NEW_OBJECTS = 24
PLACES = PORTABLES_PER_ROOM[0] - 1  # for new objects in a room: the page's own object keeps the first
MOST_EXAMPLES = 200  # in a visit
OBJECTS = "objects.json"  # beside a saved agent: which of the new objects each of its words names


class Example(NamedTuple):
    word: str
    image: np.ndarray
    corners: np.ndarray
    kind: int | None  # of the thing in the box. The page tells it, and the agent never does


@cache
def _with_new_objects(world: World) -> World:
    usual = [kind.name for kind in world.kinds if kind.portable]
    return World(world.width, world.height, world.kinds + generated_kinds(NEW_OBJECTS, PEOPLE), usual=usual)


@cache
def _stander(world: World) -> Callable[[int, State, int], State]:
    def stand_before(seed: int, state: State, thing: int) -> State:
        return state._replace(scene=facing(world, jax.random.key(seed), state.scene, thing, AS_SHOWN))

    return lightly_jit(stand_before)


@cache
def _aimer(world: World) -> Callable[[Scene], jax.Array]:
    return lightly_jit(partial(aimed_at, world.catalogue))


def saved_objects(folder: Path) -> dict[str, int]:
    return read_document(folder / OBJECTS, "objects")["objects"] if (folder / OBJECTS).is_file() else {}


class Visit:
    def __init__(
        self, model: TrainedAgent, name: str, seed: int, before: "Visit | None" = None, saved: Mapping[str, int] = {}
    ) -> None:
        """What was dropped and taught in the visit `before` comes along, as do the objects of `saved` words."""
        self._untaught, self._seed, self._world = model, seed, world_of_agent(model)
        self._first_new = len(self._world.kinds)
        if isinstance(model, Learner):
            self._world = _with_new_objects(self._world)
        self._programs, self._saved = programs_of(self._world), {w: self._first_new + k for w, k in saved.items()}
        self._actor: Actor = Actor(before._actor.model if before else model, seed, strict=False)
        self._examples: list[Example] = before._examples if before else []
        self._dropped: list[int] = before._dropped if before else list(dict.fromkeys(self._saved.values()))
        self._state = self._shown = self._programs.reset(seed, 0, self._world.kind_index(name))
        self._place_dropped()
        self._instruction, self._steps, self._frames = "", 0, 0
        self._is_to_put, self._is_to_go, self._carried = False, False, ""
        self._last: dict[str, Any] = {}

    @property
    def holds_words(self) -> bool:
        return bool(self._examples)

    def _words_for(self, kind: int) -> list[str]:
        taught = [*self._saved.items(), *((example.word, example.kind) for example in self._examples)]
        return list(dict.fromkeys(word for word, own in taught if own == kind))

    def _name_of(self, kind: int) -> str:
        if kind < self._first_new:
            return self._world.kinds[kind].name
        words = [f"“{word}”" for word in self._words_for(kind)]
        return f"new object {self._dropped.index(kind) + 1}" + (f", taught as {' and '.join(words)}" if words else "")

    def _show(self, state: State) -> dict[str, Any]:
        self._shown, self._frames = state, self._frames + 1
        return {"image": image_url(np.asarray(self._programs.show(state).image)), "frame": self._frames}

    def overview(self) -> dict[str, Any]:
        return {**self._show(self._state), "dropped": len(self._dropped), **self._taught()}

    def _taught(self) -> dict[str, Any]:
        things, colors = self._state.scene.things, list(COLORS)
        near = zip(things.color.tolist(), things.kind[: PORTABLES_PER_ROOM[0]].tolist(), strict=False)
        names = sorted(f"{colors[color]} {self._name_of(kind)}" for color, kind in near)
        words, gone = Counter(example.word for example in self._examples), self._dropped[:-PLACES]
        return {"things": names, "words": words, "saved": self._untaught.learned, "gone": [*map(self._name_of, gone)]}

    def _place_dropped(self) -> None:
        """Each takes the place of one of the room's objects, and in the end of an earlier new one."""
        scene, kinds = self._state.scene, np.array(self._state.scene.things.kind)
        for number, kind in enumerate(self._dropped):
            kinds[1 + number % PLACES] = kind
        self._state = self._state._replace(
            scene=scene._replace(things=scene.things._replace(kind=jax.device_put(kinds)))
        )

    def _empty_hand(self) -> None:
        self._state, _ = self._programs.step(self._state, parse_action({"hand": RELEASE}))

    def drop(self, count: int) -> dict[str, Any]:
        """Brings the number of new objects to `count`, and stands the avatar before the last, somewhere new."""
        as_learner(self._untaught)
        if count - len(self._dropped) not in (0, 1) or count < 1:
            raise InputError(f"This house has had {len(self._dropped)} new objects, and they come one at a time.")
        if count > NEW_OBJECTS:
            raise InputError(f"Those are all {NEW_OBJECTS} new objects. Open the page in a new tab to start again.")
        if count > len(self._dropped):
            unused = sorted(set(range(self._first_new, len(self._world.kinds))) - set(self._dropped))
            self._dropped = [*self._dropped, unused[self._seed % len(unused)]]
        self._empty_hand()
        self._place_dropped()
        self._state = _stander(self._world)((self._seed + self._frames) % 2**31, self._state, 1 + (count - 1) % PLACES)
        return self.overview()

    def name(self, word: str, box: Sequence[Any], frame: int) -> dict[str, Any]:
        """`box` is in shares of the frame's sides. A word that was taught in this visit gets one more example."""
        model = as_learner(self._untaught)
        if frame != self._frames:
            raise InputError("The view has changed since that box was drawn. Draw it again.")
        if len(box) != 4 or not all(type(share) in (int, float) and 0 <= share <= 1 for share in box):
            raise InputError("A box is four numbers from 0 to 1: its left, top, right and bottom.")
        if len(self._examples) >= MOST_EXAMPLES:
            raise InputError(
                f"A visit takes at most {MOST_EXAMPLES} examples. Open the page in a new tab to start again."
            )
        word, image = new_name(word, model.vocabulary), np.asarray(self._programs.observe(self._shown)[0].image)
        example = Example(word, image, np.array(box) * np.tile([model.width, model.height], 2), self._kind_in(box))
        # A request whose answer was lost comes again.
        is_repeat = any(
            last.word == word and np.array_equal(last.image, image) and np.array_equal(last.corners, example.corners)
            for last in self._examples[-1:]
        )
        self._learn(self._examples if is_repeat else [*self._examples, example])
        return {"word": word, **self._taught()}

    def _kind_in(self, box: Sequence[float]) -> int | None:
        """Of the portable thing that fills most of it."""
        ids = np.asarray(self._programs.show(self._shown).ids)
        left, top, right, bottom = (np.array(box) * np.tile(ids.shape[::-1], 2)).astype(int)
        inside = [thing for thing in ids[top:bottom, left:right].ravel().tolist() if 0 <= thing < PORTABLES]
        return int(self._shown.scene.things.kind[Counter(inside).most_common(1)[0][0]]) if inside else None

    def _learn(self, examples: list[Example]) -> None:
        model = self._untaught
        for word in dict.fromkeys(example.word for example in examples):
            own = [example for example in examples if example.word == word]
            model = learn(model, word, lesson_of(model, [each.image for each in own], [each.corners for each in own]))
        self._examples, self._actor = examples, Actor(model, self._seed, strict=False)

    def undo(self, keep: int) -> dict[str, Any]:
        """Forgets all but the first examples."""
        self._learn(self._examples[: max(keep, 0)])
        return self._taught()

    def save(self, out: Path) -> dict[str, Any]:
        if not self._examples:
            raise InputError("Teach it a word first.")
        model = self._actor.model
        if not model.card_path(folder := taught_folder(model, out)).exists():
            kinds = self._saved | {example.word: example.kind or 0 for example in self._examples}
            new = {word: kind - self._first_new for word, kind in kinds.items() if kind >= self._first_new}
            write_document(folder / OBJECTS, {"objects": new})
            model.save(folder)
        return {"folder": str(folder)}

    def tell(self, instruction: str) -> dict[str, Any]:
        """The agent puts down what it holds and starts afresh. Returns the words that it does not know."""
        model = self._actor.model
        check_typed(model, instruction)
        self._empty_hand()
        self._instruction, self._steps, self._carried = instruction, 0, ""
        self._is_to_put = any(task.startswith("put") for task in tasks_asked(instruction))
        self._is_to_go = tasks_asked(instruction) == ["go_to"]
        self._actor.reset()
        return {"unknown": list(dict.fromkeys(model.vocabulary.unknown_words(instruction)))}

    def _reached(self, state: State) -> str | None:
        """What it stands before, if the instruction names that. It may pass other things on its way."""
        if (thing := int(_aimer(self._world)(state.scene))) == NOTHING:
            return None
        kind = int(state.scene.things.kind[thing])
        names = [*self._world.kinds[kind].names, *self._words_for(kind)]
        return self._name_of(kind) if any(is_named(name, self._instruction) for name in names) else None

    def step(self, acted: int | None = None) -> dict[str, Any]:
        """The frame that the agent acts on, and what it makes of it. A page that missed the last gets it again."""
        if self._steps and acted not in (None, self._steps):
            return self._last
        before, image = self._state, self._programs.observe(self._state)[0].image
        action = self._actor.act(dm_env.transition(0.0, {"image": image, "text": self._instruction}))
        self._state, _ = self._programs.step(before, parse_action(action))
        self._steps += 1
        avatar = before.scene.avatar
        held = "" if avatar.held == NOTHING else self._name_of(int(before.scene.things.kind[avatar.held]))
        lifted = held if avatar.lifted and not self._is_to_put else None
        put_down = self._carried if self._is_to_put and not held else ""
        self._carried, reached = held, self._reached(before) if self._is_to_go else None
        self._last = {
            "acted": self._steps,
            **self._show(before),
            "attention": self._actor.last_heat()[0].round(3).tolist(),
            "inner_speech": self._actor.inner_speech(),
            "said": action["text"],
            "lifted": lifted,
            "put_down": put_down or None,
            "reached": reached,
            "done": bool(reached or lifted or put_down or action["text"] or self._steps >= TIME_LIMIT),
        }
        return self._last
