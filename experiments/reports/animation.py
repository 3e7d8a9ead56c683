"""Animations of an agent's episodes, with its inner speech beneath each frame."""

import io
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...data.compiling import lightly_jit
from ...data.records import from_records
from ...envs.house.playing import house_player
from ...envs.house.render import render
from ...envs.house.types import STEPS_PER_SECOND, Scene
from ...envs.house.world import World
from ...envs.outcomes import OUTCOMES
from ...envs.rollout import Episode
from ..scoring.acting import AgentPolicy
from ..scoring.evaluation import Trial, beginning, queue_of
from ..training.models import TrainedAgent

WIDTH, HEIGHT = 320, 240
BAR, LINE = 26, 17
MAX_FRAMES = 60
LAST_FRAME_MS = 2000
PAPER, INK, THOUGHT = (24, 26, 32), (240, 240, 240), (150, 205, 255)


class Film(NamedTuple):
    instruction: str
    outcome: str
    frames: list[Image.Image]


@cache
def _camera(world: World) -> Callable[[Scene], jax.Array]:
    return lightly_jit(lambda scene: render(world.catalogue, scene, WIDTH, HEIGHT).image)


def _subtitled(image: np.ndarray, heard: str, inner: str, ending: str) -> Image.Image:
    frame = Image.new("RGB", (WIDTH, BAR + HEIGHT + 3 * LINE + 10), PAPER)
    frame.paste(Image.fromarray(image), (0, BAR))
    draw, font = ImageDraw.Draw(frame), ImageFont.load_default(14)
    draw.text((8, 4), heard or "(no instruction yet)", INK, font)
    for row, line in enumerate(textwrap.wrap(f"Inner speech: {inner}", 46)[:2]):
        draw.text((8, BAR + HEIGHT + 4 + row * LINE), line, THOUGHT, font)
    draw.text((8, BAR + HEIGHT + 4 + 2 * LINE), ending, INK, font)
    return frame


def _film(world: World, model: TrainedAgent, episode: Episode) -> Film:
    outcome, frames = OUTCOMES[episode.outcome].replace("_", " "), []
    shown = episode.steps[:MAX_FRAMES]
    for index, step in enumerate(shown, 1):
        said = model.vocabulary.decode(step["speech"])
        ending = f'Says "{said}". ' if said else ""
        if index == len(shown):
            ending += f"Result: {outcome}" + (" (later)" if len(shown) < len(episode.steps) else "")
        image = np.asarray(_camera(world)(from_records(Scene, step["scene"])))
        inner = model.vocabulary.decode(step["inner_speech"])
        frames.append(_subtitled(image, world.phrases[step["text"]], inner, ending))
    return Film(world.phrases[episode.steps["text"][-1]], outcome, frames)


def film_episodes(world: World, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int) -> list[Film]:
    """The first episodes of each trial's evaluation, however they end. The agent sees its own smaller frames."""
    player = house_player(world, AgentPolicy(model, world, filmed=True), beginning(world))
    played = player.play(queue_of(world, trials, episodes, seed), model.params)
    return [_film(world, model, episode) for episode in sorted(played, key=lambda episode: episode.number)]


def to_gif(films: Sequence[Film]) -> bytes:
    """The films one after another, at the speed of the world's clock."""
    frames = [frame for film in films for frame in film.frames]
    step = 1000 // STEPS_PER_SECOND
    durations = [ms for film in films for ms in [step] * (len(film.frames) - 1) + [LAST_FRAME_MS]]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()
