"""An agent in any environment, which a person instructs, photographs objects in, and teaches."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ...data.errors import InputError
from ...data.vocabulary import split_words
from ...envs.stepping import Stepper, check_actions, outcomes_of
from ..reports.animation import with_heat
from ..reports.pages import image_url
from ..scoring.actor import Actor
from ..scoring.refusals import check_instruction, check_typed
from ..scoring.senses import stacked
from ..training.models import TrainedAgent
from ..words.teaching import heard_as, taught_folder

MOST_PHOTOS, PHOTOS_AT_ONCE = 200, 10


class Scene:
    """An environment that has `stranger`, `photograph` and `follow`, as the tabletop's sandbox does, offers more."""

    def __init__(self, model: TrainedAgent, env: Any, seed: int) -> None:
        self._lane, self._actor, self._rng = Stepper(env, seed), Actor(model, seed), np.random.default_rng(seed)
        check_actions(self._lane.space, model.movement, model.ranges)
        self._sandbox = env if hasattr(env, "photograph") else None
        self._photos: list[tuple[np.ndarray, list[float] | None]] = []
        self._strangers: dict[str, int] = {}  # which of the sandbox's each taught word names
        self._instruction, self._is_judged, self._last = "", False, dict[str, Any]()
        self.renew()

    def _view(self) -> dict[str, Any]:
        model, seen = self._actor.model, self._actor.see(self._lane.observation)
        heat = self._actor.heat(self._instruction, seen.image, warns=False) if self._instruction else None
        cameras = model.observed.cameras_of(model.width, model.height)
        seams = np.cumsum([camera.scaled[0] for camera in cameras[:-1]], dtype=int)
        images = seen.image, with_heat(seen.image, np.ones((1, 1)) if heat is None else heat)
        views = zip(cameras, *(map(image_url, np.split(image, seams, axis=1)) for image in images), strict=True)
        return {
            "cameras": [{"name": camera.name, "image": image, "heat": lit} for camera, image, lit in views],
            "suggestion": "" if self._sandbox and self._sandbox.stranger >= 0 else str(seen.text),
            "photos": len(self._photos),
            "words": list(model.learned),
            "dropped": self._sandbox.stranger + 1 if self._sandbox else None,
        }

    def renew(self) -> dict[str, Any]:
        self._lane.reset()
        self._instruction, self._is_over = "", False
        return self._view()

    def drop(self, count: int) -> dict[str, Any]:
        """Brings the number of new objects to `count`."""
        if not self._sandbox or not 0 < count <= self._sandbox.strangers:
            raise InputError("This environment has no further new object to put down.")
        self._sandbox.stranger, self._photos = count - 1, []
        return self.renew()

    def photograph(self, taken: int, click: list[Any] | None) -> dict[str, Any]:
        """`taken` is how many the page knows of. A `click` is a camera's number, and shares of its image's sides."""
        model = self._actor.model
        cameras = model.observed.cameras_of(model.width, model.height)
        if len(self._photos) >= MOST_PHOTOS:
            raise InputError(f"A word takes at most {MOST_PHOTOS} photos at a time. Teach it these first.")
        if click is not None:
            is_place = len(click) == 3 and all(type(each) in (int, float) and 0 <= each <= 1 for each in click[1:])
            if not (is_place and type(click[0]) is int and 0 <= click[0] < len(cameras)):
                raise InputError("A click is a camera's number, and two numbers from 0 to 1.")
            left, (width, height) = sum(each.scaled[0] for each in cameras[: click[0]]), cameras[click[0]].scaled
            click = [left + click[1] * (width - 1), click[2] * height]
        if taken == len(self._photos):  # or else the request was sent again
            poses = self._sandbox and self._sandbox.stranger >= 0 and not click
            for _ in range(PHOTOS_AT_ONCE if poses else 1):
                if self._sandbox and poses:
                    self._lane.observation, self._is_over = self._sandbox.photograph(self._rng), True
                self._photos.append((self._actor.see(self._lane.observation).image.copy(), click))
        return self._view()

    def teach(self, word: str) -> dict[str, Any]:
        if self._photos:
            self._actor.learn(word, *map(list, zip(*self._photos, strict=True)))
            self._strangers |= {heard_as(word): self._sandbox.stranger} if self._sandbox else {}
            self._photos = []
        elif heard_as(word) not in self._actor.model.learned:
            raise InputError("First take some photos of the object.")
        view = self.renew() if self._is_over else self._view()
        return view | {"word": heard_as(word)}

    def forget(self, word: str) -> dict[str, Any]:
        if heard_as(word) in self._actor.model.learned:
            self._actor.forget(word)
        self._instruction = ""
        return self._view()

    def save(self, out: Path) -> dict[str, Any]:
        if not (model := self._actor.model).learned:
            raise InputError("Teach it a word first.")
        if not model.card_path(folder := taught_folder(model, out)).exists():
            model.save(folder)
        return {"folder": str(folder)}

    def tell(self, instruction: str) -> dict[str, Any]:
        """An episode that has ended gives way to a new one. Returns the words that the agent does not know."""
        model = self._actor.model
        check_typed(model, instruction)
        check_instruction(model, instruction)
        if self._is_over:
            self.renew()
        if self._sandbox:
            taught = {word: index for word, index in self._strangers.items() if word in model.learned and index >= 0}
            self._is_judged = self._sandbox.follow(instruction, taught)
        else:
            self._is_judged = split_words(instruction) == split_words(str(self._actor.see(self._lane.observation).text))
        self._instruction, self._last = instruction, {"acted": 0}
        self._actor.reset()
        return {"unknown": list(dict.fromkeys(model.vocabulary.unknown_words(instruction)))}

    def step(self, acted: int) -> dict[str, Any]:
        """A page that missed the last step gets it again. An ending is judged only if it is of this instruction."""
        if not self._instruction:
            raise InputError("The scene has changed. Give the instruction again.")
        if acted != self._last["acted"] or self._is_over:
            return self._last
        seen = self._actor.see(self._lane.observation)._replace(text=self._instruction)
        with warnings.catch_warnings(action="ignore"):  # the page has named the unknown words
            action = self._actor.choose(stacked([seen]), np.array([not acted]))
        ending = self._lane.step(self._lane.action_of({name: part[0] for name, part in action.items()}))
        outcome = outcomes_of([ending])[0] if ending and self._is_judged else None
        self._is_over = bool(ending)
        self._last = self._view() | {"acted": acted + 1, "said": action["text"][0], "done": bool(ending)}
        self._last |= {"inner_speech": self._actor.inner_speech()[0], "outcome": outcome}
        return self._last
