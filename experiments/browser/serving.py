"""What the pages share: a Flask app that answers only its own page, and the server that runs it."""

import ipaddress
import logging
from typing import Any
from urllib.parse import urlsplit

import flask
import waitress
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException

from ...data.errors import InputError
from ..reports.pages import render_page

MAX_BODY_BYTES = 16_384
MAX_NAME_CHARACTERS, MAX_UTTERANCE_CHARACTERS = 80, 200
THREADS = 32  # a player's request waits for the world's clock
POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


def _is_own_name(name: str | None, host: str) -> bool:
    """Another site can point its own domain at this machine, but cannot pose as an address or as localhost."""
    try:
        ipaddress.ip_address(name or "")
    except ValueError:
        return name in ("localhost", host.lower())
    return True


def make_app(template: str, host: str, **values: Any) -> flask.Flask:
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    values |= {"name_limit": MAX_NAME_CHARACTERS, "utterance_limit": MAX_UTTERANCE_CHARACTERS}
    app.add_url_rule("/", "page", lambda: render_page(template, __package__, **values))

    @app.before_request
    def refuse_other_origins() -> None:
        request = flask.request
        if not _is_own_name(urlsplit(f"//{request.host}").hostname, host):
            raise Forbidden("This server does not go by that name. Start it with --host NAME, or use its address.")
        own = f"{request.scheme}://{request.host}"
        foreign = request.endpoint != "page" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if foreign or request.headers.get("Origin", own) != own:
            raise Forbidden("Requests from other origins are refused.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(
            {"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        )
        return response

    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(OSError, lambda error: ({"error": f"It was not saved: {error.strerror}."}, 507))
    return app


def posted(**types: type) -> list[Any]:
    """The named fields of the request's JSON object."""
    try:
        body = flask.request.get_json()
    except RecursionError:
        body = None
    for name, wanted in types.items():
        if not isinstance(body, dict) or type(body.get(name)) is not wanted:
            raise BadRequest(f"The request needs {name}, of type {wanted.__name__}.")
    return [body[name] for name in types]


def optional(name: str, wanted: type) -> Any:
    """After `posted`: a field that a request may leave out, or None."""
    return None if flask.request.get_json().get(name) is None else posted(**{name: wanted})[0]


def participant() -> dict[str, str]:
    """The field to store for the name that the person chose, if they chose one."""
    name = typed(optional("participant", str) or "", MAX_NAME_CHARACTERS)
    return {"participant": name} if name else {}


def typed(text: str, limit: int) -> str:
    """What a person typed, on one line, and without the lone surrogates that JSON allows and UTF-8 does not."""
    if len(text) > limit:
        raise InputError(f"That is {len(text):,} characters, and the limit is {limit:,}.")
    return " ".join(text.encode(errors="replace").decode().split())


def serve(app: flask.Flask, host: str, port: int) -> None:
    """Runs until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = waitress.create_server(app, host=host, port=port, threads=THREADS, max_request_body_size=2**20)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Try another --port or --host.") from None
    port = server.effective_port if hasattr(server, "effective_port") else server.effective_listen[0][1]
    print(f"Open http://{f'[{host}]' if ':' in host else host}:{port}/ and press Ctrl-C here to stop.", flush=True)
    server.run()
