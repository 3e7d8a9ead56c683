"""Animations of an agent's episodes, with its inner speech beneath each frame."""

import io
import textwrap
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...data.observations import USUAL_FPS
from ...envs.examiner import Examiner, Played, Still, Trial
from ..scoring.playing import play
from ..training.models import TrainedAgent
from .pages import data_url

WIDTH = 320
BAR, LINE = 26, 17
DIMMEST = 0.35
LAST_FRAME_MS = 2000
PAPER, INK, THOUGHT = (24, 26, 32), (240, 240, 240), (150, 205, 255)


class Film(NamedTuple):
    instruction: str
    outcome: str
    frames: list[Image.Image]


def with_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Dims the frame, except where the heat map is high."""
    size = image.shape[1], image.shape[0]
    light = np.array(Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
    return (image * (DIMMEST + (1 - DIMMEST) * light[..., None])).astype(np.uint8)


@lru_cache(maxsize=256)
def _lettering(line: str) -> Image.Image:
    """A mask. Most lines stay for many frames."""
    mask = Image.new("L", (WIDTH, BAR))
    ImageDraw.Draw(mask).text((8, 0), line, 255, ImageFont.load_default(14))
    return mask


def _subtitled(image: np.ndarray, heard: str, inner: str, ending: str) -> Image.Image:
    picture = ImageOps.contain(Image.fromarray(image), (WIDTH, WIDTH), Image.Resampling.NEAREST)
    below = BAR + picture.height + 4
    frame = Image.new("RGB", (WIDTH, below + 3 * LINE + 6), PAPER)
    frame.paste(picture, ((WIDTH - picture.width) // 2, BAR))
    frame.paste(INK, (0, 4), _lettering(heard or "(no instruction yet)"))
    for row, line in enumerate(textwrap.wrap(f"Inner speech: {inner}", 46)[:2]):
        frame.paste(THOUGHT, (0, below + row * LINE), _lettering(line))
    frame.paste(INK, (0, below + 2 * LINE), _lettering(ending))
    return frame


def film_of(episode: Played, picture: Callable[[Still], np.ndarray]) -> Film:
    (outcome, _, reward, steps), stills, frames = episode.ending, episode.stills, []
    outcome = outcome.replace("_", " ") if outcome else f"return {reward:g}"
    for index, still in enumerate(stills, 1):
        ending = f'Says "{still.said}". ' if still.said else ""
        if index == len(stills):
            ending += f"Result: {outcome}" + (" (later)" if len(stills) < steps else "")
        frames.append(_subtitled(picture(still), still.heard, still.inner_speech, ending))
    return Film(stills[-1].heard, outcome, frames)


def _for_people(still: Still) -> np.ndarray:
    """Drawn larger, if the world can. Otherwise the heat map comes with the frame, as a share of its peak."""
    if still.picture:
        return still.picture()
    views = still.image, with_heat(still.image, still.heat / (still.heat.max() or 1))
    return np.concatenate(views, axis=0 if still.image.shape[1] > still.image.shape[0] else 1)


def film_episodes(
    examiner: Examiner, model: TrainedAgent, trials: Sequence[Trial], episodes: int, seed: int
) -> list[Film]:
    """The first episodes of each trial's evaluation, however they end."""
    played = play(examiner, model, trials, episodes, seed, filmed=True)
    return [film_of(episode, _for_people) for own in played for episode in own]


def to_gif(films: Sequence[Film], model: TrainedAgent) -> bytes:
    """The films one after another, at the speed of the agent's world."""
    # Pillow's own choice of a palette, by median cut, takes several times as long.
    frames = [frame.quantize(method=Image.Quantize.FASTOCTREE) for film in films for frame in film.frames]
    step = round(1000 / (model.observed.fps or USUAL_FPS))
    durations = [ms for film in films for ms in [step] * (len(film.frames) - 1) + [LAST_FRAME_MS]]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


def for_page(film: Film, model: TrainedAgent) -> dict[str, Any]:
    return {"gif": data_url(to_gif([film], model), "gif"), **film._asdict()}
