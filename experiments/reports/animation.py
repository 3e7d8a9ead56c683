"""Animations of an agent's episodes, with its inner speech beneath each frame."""

import io
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import dm_env
import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...data.compiling import lightly_jit
from ...data.records import from_records
from ...envs.house.render import render
from ...envs.house.types import STEPS_PER_SECOND, Scene
from ...envs.house.world import World
from ...envs.rollout import Episode
from ...envs.stepping import Stepper, outcomes_of
from ...envs.types import OUTCOMES
from ..scoring.actor import Actor
from ..scoring.evaluation import filmed_episodes
from ..scoring.examiners import Examiner, HouseExaminer, trial_lanes
from ..scoring.rows import Trial
from ..training.models import TrainedAgent
from .pages import data_url

WIDTH, HEIGHT = 320, 240
BAR, LINE = 26, 17
MAX_FRAMES = 60
DIMMEST = 0.35
LAST_FRAME_MS = 2000
PAPER, INK, THOUGHT = (24, 26, 32), (240, 240, 240), (150, 205, 255)


class Film(NamedTuple):
    instruction: str
    outcome: str
    frames: list[Image.Image]


@cache
def _camera(world: World) -> Callable[[Scene], jax.Array]:
    return lightly_jit(lambda scene: render(world.catalogue, scene, WIDTH, HEIGHT).image)


def with_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Dims the frame, except where the heat map is high."""
    size = image.shape[1], image.shape[0]
    light = np.array(Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
    return (image * (DIMMEST + (1 - DIMMEST) * light[..., None])).astype(np.uint8)


def _subtitled(image: np.ndarray, heard: str, inner: str, ending: str) -> Image.Image:
    picture = ImageOps.contain(Image.fromarray(image), (WIDTH, WIDTH), Image.Resampling.NEAREST)
    below = BAR + picture.height + 4
    frame = Image.new("RGB", (WIDTH, below + 3 * LINE + 6), PAPER)
    frame.paste(picture, ((WIDTH - picture.width) // 2, BAR))
    draw, font = ImageDraw.Draw(frame), ImageFont.load_default(14)
    draw.text((8, 4), heard or "(no instruction yet)", INK, font)
    for row, line in enumerate(textwrap.wrap(f"Inner speech: {inner}", 46)[:2]):
        draw.text((8, below + row * LINE), line, THOUGHT, font)
    draw.text((8, below + 2 * LINE), ending, INK, font)
    return frame


class Still(NamedTuple):
    image: np.ndarray
    heard: str
    inner_speech: str
    said: str


def film_of(stills: Sequence[Still], steps: int, instruction: str, outcome: str) -> Film:
    """`stills` are the first of the episode's `steps`."""
    outcome, frames = outcome.replace("_", " "), []
    for index, (image, heard, inner, said) in enumerate(stills, 1):
        ending = f'Says "{said}". ' if said else ""
        if index == len(stills):
            ending += f"Result: {outcome}" + (" (later)" if len(stills) < steps else "")
        frames.append(_subtitled(image, heard, inner, ending))
    return Film(instruction, outcome, frames)


def house_stills(world: World, model: TrainedAgent, episode: Episode) -> list[Still]:
    decode = model.vocabulary.decode
    return [
        Still(step["image"], world.phrases[step["text"]], decode(step["inner_speech"]), decode(step["speech"]))
        for step in episode.steps[:MAX_FRAMES]
    ]


def _house_film(world: World, model: TrainedAgent, episode: Episode) -> Film:
    """Drawn anew, larger than the agent saw it."""
    steps = episode.steps
    stills = [
        still._replace(image=np.asarray(_camera(world)(from_records(Scene, scene))))
        for still, scene in zip(house_stills(world, model, episode), steps["scene"], strict=False)
    ]
    return film_of(stills, len(steps), world.phrases[steps["text"][-1]], OUTCOMES[episode.outcome])


def _next_film(actor: Actor, lane: Stepper) -> Film:
    """Each frame, and beside or below it the instruction's heat map, as a share of its peak."""
    stills, ending, model = list[Still](), None, actor.model
    lane.reset()
    actor.reset()
    while ending is None:
        image, heard, _ = actor.see(lane.observation)
        action = actor.act(dm_env.transition(0.0, lane.observation))
        if len(stills) < MAX_FRAMES:
            heat = actor.last_heat()[0]
            views = image.astype(np.uint8), with_heat(image, heat / (heat.max() or 1))
            both = np.concatenate(views, axis=0 if model.width > model.height else 1)
            stills.append(Still(both, str(heard), actor.inner_speech(), action["text"]))
        ending = lane.step(lane.action_of(action))
    return film_of(stills, ending.steps, str(heard), outcomes_of([ending])[0] or f"return {ending.reward:g}")


def film_episodes(
    examiner: Examiner, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int
) -> list[Film]:
    """The first episodes of each trial's evaluation, however they end."""
    if isinstance(examiner, HouseExaminer):
        played = filmed_episodes(examiner.world, model, trials, episodes, seed)
        return [_house_film(examiner.world, model, episode) for episode in played]
    films, actor = [], Actor(model, seed, strict=False)
    for trial in trials:
        lanes = trial_lanes(examiner.domain, trial, seed)
        films += [_next_film(actor, lanes[episode % len(lanes)]) for episode in range(episodes)]
    return films


def to_gif(films: Sequence[Film], model: TrainedAgent) -> bytes:
    """The films one after another, at the speed of the agent's world, or of the house if that has no clock."""
    frames = [frame for film in films for frame in film.frames]
    step = round(1000 / (model.observed.fps or STEPS_PER_SECOND))
    durations = [ms for film in films for ms in [step] * (len(film.frames) - 1) + [LAST_FRAME_MS]]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


def for_page(film: Film, model: TrainedAgent) -> dict[str, Any]:
    return {"gif": data_url(to_gif([film], model), "gif"), **film._asdict()}
