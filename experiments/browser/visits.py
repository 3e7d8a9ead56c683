"""An agent in a house, with no task but what a person tells it, and perhaps words to learn from them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import dm_env
import jax
import numpy as np

from ...data.compiling import lightly_jit
from ...data.errors import InputError
from ...data.vocabulary import split_words
from ...envs.house.dm_adapter import parse_action
from ...envs.house.invention import generated_kinds
from ...envs.house.kinds import COLORS
from ...envs.house.types import PORTABLES_PER_ROOM, RELEASE, State
from ...envs.house.world import PEOPLE, TIME_LIMIT, World
from ..datasets.worlds import world_of_agent
from ..reports.pages import image_url
from ..scoring.actor import Actor
from ..training.models import TrainedAgent
from ..words.learning import check_learner, learn, new_name
from ..words.portraits import AS_SHOWN, facing
from .playing import programs_of

NEW_OBJECTS = 24
PLACES = PORTABLES_PER_ROOM[0] - 1  # for new objects in a room: the page's own object keeps the first
MOST_EXAMPLES = 200  # in a visit

Examples = dict[str, list[tuple[np.ndarray, np.ndarray]]]  # the frames and boxes of each word


@cache
def _with_new_objects(world: World) -> World:
    usual = [kind.name for kind in world.kinds if kind.portable]
    return World(world.width, world.height, world.kinds + generated_kinds(NEW_OBJECTS, PEOPLE), usual=usual)


@cache
def _stander(world: World) -> Callable[[int, State, int], State]:
    def stand_before(seed: int, state: State, thing: int) -> State:
        return state._replace(scene=facing(world, jax.random.key(seed), state.scene, thing, AS_SHOWN))

    return lightly_jit(stand_before)


class Visit:
    def __init__(self, model: TrainedAgent, name: str, seed: int, before: "Visit | None" = None) -> None:
        """What was dropped and taught in the visit `before` comes along."""
        self._untaught, self._seed, self._world = model, seed, world_of_agent(model)
        self._first_new = len(self._world.kinds)
        if model.recognizer:
            self._world = _with_new_objects(self._world)
        self._programs = programs_of(self._world)
        self._actor: Actor = Actor(before._actor.model if before else model, seed)
        self._examples: Examples = before._examples if before else {}
        self._dropped: list[int] = before._dropped if before else []
        self._state = self._shown = self._programs.reset(seed, 0, self._world.kind_index(name))
        self._place_dropped()
        self._instruction, self._steps, self._frames = "", 0, 0
        self._last: dict[str, Any] = {}

    def _name_of(self, kind: int) -> str:
        return self._world.kinds[kind].name if kind < self._first_new else "new object"

    def _show(self, state: State) -> dict[str, Any]:
        self._shown, self._frames = state, self._frames + 1
        return {"image": image_url(np.asarray(self._programs.show(state))), "frame": self._frames}

    def overview(self) -> dict[str, Any]:
        things, colors = self._state.scene.things, list(COLORS)
        near = zip(things.color.tolist(), things.kind[: PORTABLES_PER_ROOM[0]].tolist(), strict=False)
        names = sorted(f"{colors[color]} {self._name_of(kind)}" for color, kind in near)
        return {**self._show(self._state), "things": names, "dropped": len(self._dropped), "words": self._words()}

    def _words(self) -> dict[str, int]:
        return {word: len(examples) for word, examples in self._examples.items()}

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
        check_learner(self._untaught)
        if count - len(self._dropped) not in (0, 1) or count < 1:
            raise InputError(f"This house has had {len(self._dropped)} new objects, and they come one at a time.")
        if count > NEW_OBJECTS:
            raise InputError(f"Those are all {NEW_OBJECTS} new objects. Reload the page to start again.")
        if count > len(self._dropped):
            unused = sorted(set(range(self._first_new, len(self._world.kinds))) - set(self._dropped))
            self._dropped = [*self._dropped, unused[self._seed % len(unused)]]
        self._empty_hand()
        self._place_dropped()
        self._state = _stander(self._world)((self._seed + self._frames) % 2**31, self._state, 1 + (count - 1) % PLACES)
        return self.overview()

    def name(self, word: str, box: Sequence[Any], frame: int) -> dict[str, Any]:
        """`box` is in shares of the frame's sides. A word that was taught in this visit gets one more example."""
        model = self._untaught
        if frame != self._frames:
            raise InputError("The view has changed since that box was drawn. Draw it again.")
        if len(box) != 4 or not all(type(share) in (int, float) and 0 <= share <= 1 for share in box):
            raise InputError("A box is four numbers from 0 to 1: its left, top, right and bottom.")
        if sum(self._words().values()) >= MOST_EXAMPLES:
            raise InputError(f"A visit takes at most {MOST_EXAMPLES} examples. Reload the page to start again.")
        word, image = new_name(word, model.vocabulary), np.asarray(self._programs.observe(self._shown)[0].image)
        corners = np.array(box) * np.tile([model.width, model.height], 2)
        earlier = [each for each in self._examples.get(word, []) if not np.array_equal(each[0], image)]
        examples = self._examples | {word: [*earlier, (image, corners)]}
        for name, shown in examples.items():
            model = learn(model, name, *zip(*shown, strict=True))
        self._examples, self._actor = examples, Actor(model, self._seed)
        return {"word": word, "words": self._words()}

    def tell(self, instruction: str) -> dict[str, Any]:
        """The agent puts down what it holds and starts afresh. Returns what it cannot make use of."""
        model, words = self._actor.model, split_words(instruction)
        if not words:
            raise InputError("Type at least one word.")
        self._empty_hand()
        self._instruction, self._steps = instruction, 0
        self._actor.reset()
        unknown = list(dict.fromkeys(model.vocabulary.unknown_words(instruction)))
        return {"unknown": unknown, "unheard": words[model.text_length - 1 :]}

    def step(self, acted: int | None = None) -> dict[str, Any]:
        """The frame that the agent acts on, and what it makes of it. A page that missed the last gets it again."""
        if self._steps and acted not in (None, self._steps):
            return self._last
        before, image = self._state, self._programs.observe(self._state)[0].image
        action = self._actor.act(dm_env.transition(0.0, {"image": image, "text": self._instruction}))
        self._state, _ = self._programs.step(before, parse_action(action))
        self._steps += 1
        avatar = before.scene.avatar
        lifted = self._name_of(int(before.scene.things.kind[avatar.held])) if avatar.lifted else None
        self._last = {
            "acted": self._steps,
            **self._show(before),
            "attention": self._actor.attention().round(3).tolist(),
            "inner_speech": self._actor.inner_speech(),
            "said": action["text"],
            "lifted": lifted,
            "done": bool(lifted or action["text"] or self._steps >= TIME_LIMIT),
        }
        return self._last
