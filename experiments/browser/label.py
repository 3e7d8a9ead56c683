"""The caption-collection page of A.2."""

import secrets
import threading
from typing import Any

import flask

from ...data.errors import InputError
from ...data.labels import LabelFile
from ...data.vocabulary import split_words
from ..reports.pages import image_url
from .serving import make_app, optional, participant, posted, typed
from .subjects import Subjects

MAX_CAPTION_CHARACTERS = 1000


def _checked(caption: str) -> str:
    if not split_words(caption := typed(caption, MAX_CAPTION_CHARACTERS)):
        raise InputError("Type at least one word.")
    return caption


def label_app(subjects: Subjects, labels: LabelFile, host: str) -> flask.Flask:
    subjects.resume(labels)
    app, lock = make_app("label.html", host, prompt=subjects.prompt, limit=MAX_CAPTION_CHARACTERS), threading.Lock()

    @app.get("/next")
    def next_item() -> dict[str, Any]:
        with lock:
            (item, image, digest, task), left = subjects.draw(), subjects.left()
        shown = {"submission": secrets.token_hex(8), "item": item, "image": image_url(image), "digest": digest}
        return shown | {"count": labels.count, "left": left, "task": task}

    @app.post("/captions")
    def add_caption() -> dict[str, Any]:
        submission, item, caption = posted(submission=str, item=str, caption=str)
        caption = _checked(caption)
        with lock:
            details = subjects.keep(item)
        if optional("digest", str) not in (None, details.get("digest")):
            raise InputError("The server now has another image of that name. Skip to the next.")
        labels.add(typed(submission, 64), caption, details | participant())
        return {"count": labels.count}

    @app.post("/corrections")
    def correct_caption() -> dict[str, Any]:
        submission, caption = posted(submission=str, caption=str)
        labels.correct(typed(submission, 64), _checked(caption))
        return {"count": labels.count}

    return app
