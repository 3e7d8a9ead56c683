"""The page on which a person instructs a trained agent and watches it."""

import secrets
import threading
from collections import OrderedDict
from typing import Any

import dm_env
import flask
import numpy as np
from werkzeug.exceptions import NotFound

from ...data.errors import InputError
from ...data.vocabulary import split_words
from ...envs.house.dm_adapter import parse_action
from ...envs.house.kinds import COLORS
from ...envs.house.types import PORTABLES_PER_ROOM, RELEASE, STEPS_PER_SECOND
from ...envs.house.world import TIME_LIMIT
from ..datasets.worlds import world_of_agent
from ..reports.pages import image_url
from ..scoring.acting import AgentPolicy
from ..scoring.actor import Actor
from ..training.models import TrainedAgent
from .playing import programs_of
from .serving import MAX_UTTERANCE_CHARACTERS, make_app, optional, posted, typed

MAX_VISITS = 64


class Visit:
    """An agent in a house, with no task but what it is told."""

    def __init__(self, model: TrainedAgent, name: str, seed: int) -> None:
        self._world, self._actor = world_of_agent(model), Actor(model, seed)
        self._programs = programs_of(self._world)
        self._state = self._programs.reset(seed, 0, self._world.kind_index(name))
        self._instruction, self._steps = "", 0
        self._last: dict[str, Any] = {}

    def overview(self) -> dict[str, Any]:
        things, colors = self._state.scene.things, list(COLORS)
        near = zip(things.color.tolist(), things.kind[: PORTABLES_PER_ROOM[0]].tolist(), strict=False)
        names = sorted(f"{colors[color]} {self._world.kinds[kind].name}" for color, kind in near)
        return {"image": image_url(np.asarray(self._programs.show(self._state))), "things": names}

    def tell(self, instruction: str) -> dict[str, Any]:
        """The agent puts down what it holds and starts afresh. Returns what it cannot make use of."""
        model, words = self._actor.model, split_words(instruction)
        if not words:
            raise InputError("Type at least one word.")
        self._state, _ = self._programs.step(self._state, parse_action({"hand": RELEASE}))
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
        lifted = self._world.kinds[int(before.scene.things.kind[avatar.held])].name if avatar.lifted else None
        self._last = {
            "acted": self._steps,
            "image": image_url(np.asarray(self._programs.show(before))),
            "attention": self._actor.attention().round(3).tolist(),
            "inner_speech": self._actor.inner_speech(),
            "said": action["text"],
            "lifted": lifted,
            "done": bool(lifted or action["text"] or self._steps >= TIME_LIMIT),
        }
        return self._last


def instruct_app(model: TrainedAgent, name: str, host: str) -> flask.Flask:
    AgentPolicy(model, world_of_agent(model))  # refuses an agent that was not trained in the house
    Visit(model, name, 0).step()  # so that nobody waits for the compiler
    app, lock = make_app("instruct.html", host, name=name, rate=STEPS_PER_SECOND), threading.Lock()
    visits: OrderedDict[str, Visit] = OrderedDict()

    def visit_of(token: str) -> Visit:
        if token not in visits:
            raise NotFound("That house is gone. Ask for a new one.")
        visits.move_to_end(token)
        return visits[token]

    @app.post("/house")
    def house() -> dict[str, Any]:
        with lock:
            visits[token := secrets.token_hex(8)] = Visit(model, name, secrets.randbelow(2**31))
            if len(visits) > MAX_VISITS:
                visits.popitem(last=False)
            return {"visit": token, **visits[token].overview()}

    @app.post("/tell")
    def tell() -> dict[str, Any]:
        token, instruction = posted(visit=str, instruction=str)
        with lock:
            return visit_of(token).tell(typed(instruction, MAX_UTTERANCE_CHARACTERS))

    @app.post("/step")
    def step() -> dict[str, Any]:
        (token,) = posted(visit=str)
        with lock:
            return visit_of(token).step(optional("acted", int))

    return app
