"""A run's report: one page that needs no other file."""

from typing import Any

from ...envs.domain import Domain
from ..explaining.explanation import explanation_of
from ..reports import figures
from ..reports.animation import film_episodes, for_page
from ..reports.findings import findings, key_to_conditions
from ..reports.pages import image_url, render_page
from ..reports.summaries import failure_names
from ..scoring.scores import overlapped
from ..training.curves import read_curves
from ..training.describing import greedy_captions
from .pipeline import Pipeline

FILMS_PER_TRIAL = 2


def _sample_captions(pipeline: Pipeline) -> list[dict[str, str]]:
    images, references, _ = pipeline.examples()
    return [
        {"image": image_url(image), "model": caption, "narrator": reference}
        for image, caption, reference in zip(
            images, greedy_captions(pipeline.captioner, images), references, strict=True
        )
    ]


def run_report(pipeline: Pipeline, results: dict[str, Any]) -> str:
    config, parts = pipeline.config, dict[str, Any](explanation=None)
    stages = {"captioner": pipeline.stages["captioner"]} if pipeline.needs_captioner else {}
    stages |= {condition.name: pipeline.agent_stage(condition) for condition in pipeline.conditions}
    # The agent with most inner speech to show: only the caption loss teaches an agent to describe.
    star = max(pipeline.conditions, key=lambda condition: (condition.caption, condition.caption_matching))

    def draw() -> None:
        curves = [figures.learning_curves(name, read_curves(stage.folder)) for name, stage in stages.items()]
        parts["curves"] = [figures.chart(figure) for figure in curves]
        parts["bars"] = [figures.chart(figures.score_bars(trial)) for trial in figures.by_trial(results["rows"])]
        parts["samples"] = _sample_captions(pipeline) if pipeline.needs_captioner else []
        model = pipeline.agent(star)
        films = film_episodes(pipeline.examiner, model, pipeline.trials, FILMS_PER_TRIAL, config.evaluation.seed)
        parts["films"] = [for_page(film, model) for film in films]

    def explain() -> None:
        if star.holds_out:
            words = (*pipeline.held_out, *config.evaluation.known)
            parts["explanation"] = explanation_of(pipeline.workspace.root, words)

    overlapped(pipeline.examiner, draw, explain)
    return render_page(
        "report.html",
        **results,
        **parts,
        findings=findings(results["rows"]),
        key=key_to_conditions(results["rows"]),
        star=star.name,
        failures=failure_names(results["rows"]),
        audited_steps=type(pipeline.domain).involves is not Domain.involves,
    )
