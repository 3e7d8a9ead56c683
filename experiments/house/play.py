"""The page on which a person does the tasks."""

import secrets
import time
from pathlib import Path
from typing import Any

import flask
from werkzeug.exceptions import NotFound, TooManyRequests

from ...data.errors import InputError
from ...envs.house.domain import SCORED_TASKS
from ...envs.house.kinds import COLORS
from ...envs.house.types import STEPS_PER_SECOND
from ...envs.house.world import TIME_LIMIT
from ...envs.house.worlds import world_of
from ...envs.types import RUNNING
from ..browser.serving import MAX_UTTERANCE_CHARACTERS, make_app, optional, participant, posted, typed
from ..config.settings import digest
from ..datasets.people import ABANDONED, EPISODES, played_episodes
from ..reports.pages import image_url
from .playing import Clock, PlayedEpisode, programs_of

MAX_PLAYERS = 24
KEPT_SECONDS = 600  # so that a page that comes back can still learn how its episode ended


def play_app(name: str, out: Path, host: str, clock: Clock = Clock(time.monotonic, time.sleep)) -> flask.Flask:
    world = world_of(64, 48)
    world.kind_index(name)
    programs_of(world)
    app = make_app(
        "play.html", host, name=name, colors=COLORS, seconds=TIME_LIMIT // STEPS_PER_SECOND, rate=STEPS_PER_SECOND
    )
    playing: dict[str, PlayedEpisode] = {}
    secret = secrets.token_hex(8)

    def shown(token: str, episode: PlayedEpisode) -> dict[str, Any]:
        view = episode.view()
        if episode.outcome != RUNNING:
            records = [r for _, r in played_episodes(out) if r["object"] == name and r.get("outcome") != ABANDONED]
            view["scores"] = {task: [r["reward"] for r in records if r["task"] == task] for task in SCORED_TASKS}
        return view | {"episode": token, "image": image_url(view["image"])}

    @app.post("/start")
    def start() -> dict[str, Any]:
        (task,) = posted(task=str)
        if task not in SCORED_TASKS:
            raise InputError(f"The task must be {' or '.join(SCORED_TASKS)}.")
        # An episode that somebody left runs on, and is stored once its time is up.
        for token, episode in list(playing.items()):
            episode.advance(None)
            if clock.now() - episode.began > KEPT_SECONDS:
                playing.pop(token, None)
        if sum(episode.outcome == RUNNING for episode in list(playing.values())) >= MAX_PLAYERS:
            raise TooManyRequests(f"{MAX_PLAYERS} episodes are under way. Try again in a minute.")
        # A request that is sent again replaces its own episode, whose clock ran while nobody saw it.
        token = digest((secret, (request := optional("request", str)) or secrets.token_hex(8)))
        if not (token in playing and playing[token].is_seen) and not (out / EPISODES / token).exists():
            seed = secrets.randbelow(2**31)
            playing[token] = PlayedEpisode(world, task, name, seed, clock, out / EPISODES / token, participant())
            playing[token].is_seen = request is None  # only a page that names its request will be heard from again
        if token not in playing:
            raise NotFound("That episode is over. Start another.")
        return shown(token, playing[token])

    @app.post("/step")
    def step() -> dict[str, Any]:
        token, action = posted(episode=str, action=dict)
        if (episode := playing.get(token)) is None:
            raise NotFound("The server no longer has that episode. Start another.")
        if isinstance(action.get("text"), str):
            action["text"] = typed(action["text"], MAX_UTTERANCE_CHARACTERS)
        episode.advance(action, optional("acted", int))
        return shown(token, episode)

    return app
