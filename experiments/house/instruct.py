"""The page on which a person instructs a trained agent and watches it."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import flask
from werkzeug.exceptions import NotFound

from ...data.errors import InputError
from ...envs.house.types import STEPS_PER_SECOND
from ..browser.serving import MAX_NAME_CHARACTERS, MAX_UTTERANCE_CHARACTERS, make_app, optional, posted, typed
from ..datasets.domains import check_fits_the_house
from ..training.models import TrainedAgent
from ..words.learner import Learner
from .visits import Visit

MAX_VISITS = 64


def _rehearse(model: TrainedAgent, name: str) -> None:
    """So that nobody waits for the compiler."""
    (visit := Visit(model, name, 0)).tell(f"Go to the {name}.")
    visit.step()
    if isinstance(model, Learner):
        with suppress(InputError):  # a poor recognizer may see nothing there
            visit.name("rehearsed thing", [0.35, 0.3, 0.65, 0.7], visit.drop(1)["frame"])
        visit.step()


def instruct_app(
    model: TrainedAgent, name: str, host: str, out: Path = Path("runs/people"), saved: Mapping[str, int] = {}
) -> flask.Flask:
    check_fits_the_house(model)
    _rehearse(model, name)
    app = make_app("instruct.html", host, name=name, rate=STEPS_PER_SECOND, learns=isinstance(model, Learner))
    lock = threading.Lock()
    visits: OrderedDict[str, Visit] = OrderedDict()

    def visit_of(token: str) -> Visit:
        if token not in visits:
            raise NotFound("That house is gone. Ask for a new one.")
        visits.move_to_end(token)
        return visits[token]

    @app.post("/house")
    def house() -> dict[str, Any]:
        with lock:
            before = visits.get(flask.request.args.get("after", ""))
            visits[token := secrets.token_hex(8)] = Visit(model, name, secrets.randbelow(2**31), before, saved)
            if len(visits) > MAX_VISITS:  # the oldest goes, but taught words go last
                del visits[min(list(visits)[:-1], key=lambda old: visits[old].holds_words)]
            return {"visit": token, **visits[token].overview()}

    @app.post("/tell")
    def tell() -> dict[str, Any]:
        token, instruction = posted(visit=str, instruction=str)
        with lock:
            return visit_of(token).tell(typed(instruction, MAX_UTTERANCE_CHARACTERS))

    @app.post("/drop")
    def drop() -> dict[str, Any]:
        token, count = posted(visit=str, count=int)
        with lock:
            return visit_of(token).drop(count)

    @app.post("/name")
    def name_a_thing() -> dict[str, Any]:
        token, word, box, frame = posted(visit=str, word=str, box=list, frame=int)
        with lock:
            return visit_of(token).name(typed(word, MAX_NAME_CHARACTERS), box, frame)

    @app.post("/undo")
    def undo() -> dict[str, Any]:
        token, keep = posted(visit=str, keep=int)
        with lock:
            return visit_of(token).undo(keep)

    @app.post("/save")
    def save() -> dict[str, Any]:
        (token,) = posted(visit=str)
        with lock:
            return visit_of(token).save(out)

    @app.post("/step")
    def step() -> dict[str, Any]:
        (token,) = posted(visit=str)
        with lock:
            return visit_of(token).step(optional("acted", int))

    return app
