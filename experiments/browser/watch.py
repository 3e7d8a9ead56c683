"""The page on which a person instructs an agent in any environment, and sees every camera with its heat map."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import flask

from ...data.observations import USUAL_FPS
from ..training.models import TrainedAgent
from .scenes import Scene
from .serving import MAX_NAME_CHARACTERS, MAX_UTTERANCE_CHARACTERS, make_app, optional, posted, typed


def watch_app(model: TrainedAgent, make_env: Callable[[], Any], host: str, out: Path) -> flask.Flask:
    """All its tabs share one scene. That lives in one thread, since a renderer may be bound to the one that made it."""
    thread = ThreadPoolExecutor(1)

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        return thread.submit(function, *arguments).result()

    scene = call(lambda: Scene(model, make_env(), secrets.randbelow(2**31)))
    app = make_app("watch.html", host, rate=model.observed.fps or USUAL_FPS)
    routes: dict[str, Callable[[], tuple]] = {
        "renew": lambda: (),
        "drop": lambda: (*posted(count=int),),
        "photograph": lambda: (*posted(taken=int), optional("click", list)),
        "teach": lambda: (typed(posted(word=str)[0], MAX_NAME_CHARACTERS),),
        "forget": lambda: (typed(posted(word=str)[0], MAX_NAME_CHARACTERS),),
        "save": lambda: (out,),
        "tell": lambda: (typed(posted(instruction=str)[0], MAX_UTTERANCE_CHARACTERS),),
        "step": lambda: (*posted(acted=int),),
    }

    @app.post(f"/<any({', '.join(routes)}):name>")
    def carry_out(name: str) -> dict[str, Any]:
        return call(getattr(scene, name), *routes[name]())

    return app
