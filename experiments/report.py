"""A run's report: one page that needs no other file."""

import base64
import io
import random
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ..data.demonstrations import Demonstrations
from ..envs.narrator import Narrator
from . import figures
from .animation import film_episodes, to_gif
from .collection import world_states
from .curves import read_curves
from .describing import greedy_captioner
from .narration import frames_in_view
from .pipeline import Pipeline

SAMPLES = 8
FILMS_PER_TRIAL = 2


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _png(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return data_url(file.getvalue(), "png")


def _sample_captions(pipeline: Pipeline) -> list[dict[str, str]]:
    """Random unseen frames. Up to half are drawn from those that show a held-out object."""
    rng, world = random.Random(0), pipeline.world
    frames = frames_in_view(world, world_states(pipeline.validation).shard(0))
    showing = [row for row, things in enumerate(frames) if any(t.kind.name in pipeline.held_out for t in things)]
    rows = rng.sample(showing, min(SAMPLES // 2, len(showing)))
    rows += rng.choices(range(len(frames)), k=SAMPLES - len(rows))
    images = Demonstrations(pipeline.validation).frames.take(rows)
    return [
        {"image": _png(image), "model": caption, "narrator": Narrator(world.kinds).describe(rng, frames[row])}
        for row, image, caption in zip(rows, images, greedy_captioner(pipeline.captioner)(images), strict=True)
    ]


def render_page(template: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["score"] = lambda value: "–" if value is None else f"{value:.3f}"
    return pages.get_template(template).render(values)


def run_report(pipeline: Pipeline, results: dict[str, Any]) -> str:
    config = pipeline.config
    curves = {name: read_curves(pipeline.agent_stage(name).folder) for name in config.conditions}
    curves = {"captioner": read_curves(pipeline.stages["captioner"].folder), **curves}
    # The agent with most inner speech to show: only the caption loss teaches an agent to describe.
    star = max(config.conditions, key=lambda name: ("+c" in name, len(name)))
    films = film_episodes(
        pipeline.world, pipeline.agent(star), pipeline.trials, FILMS_PER_TRIAL, config.evaluation.seed
    )
    return render_page(
        "report.html",
        **results,
        bars=data_url(figures.to_png(figures.score_bars(results["rows"])), "png"),
        curves=data_url(figures.to_png(figures.learning_curves(curves)), "png"),
        samples=_sample_captions(pipeline),
        star=star,
        films=[{"gif": data_url(to_gif([film]), "gif"), **film._asdict()} for film in films],
    )
