"""Follows each word of a run through the four links."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.files import FORMAT, write_text
from ...envs.types import OUTCOMES, SUCCESS
from ..reports.animation import for_page, with_heat
from ..reports.pages import image_url, render_page
from ..runtime import hosts
from ..runtime.progress import progress
from ..scoring.actor import Actor
from ..training.models import TrainedAgent
from .evidence import Evidence
from .links import captions_link, grounding_link, policy_link, speech_link
from .verdicts import verdict
from .watching import Watched, watch

PAGE = "explanation.html"
SHOWN_FRAMES, SHOWN_FAILURES = 4, 2
SEED = 1  # so that looking for a remedy is no tuning on the published episodes


class Explanation(NamedTuple):
    figures: dict[str, Any]
    pictures: dict[str, dict[str, Any]]  # of each word, for a page


def _unknowns(evidence: Evidence, has_heat: bool) -> list[str]:
    found = []
    if not evidence.domain:
        found.append(
            "A dataset does not say what is in view. Recall and grounding go by the frames whose captions name a word, "
            "and precision and confusion cannot be known. Neither can the policy: score it with `evaluate --env`."
        )
    if evidence.captions is None:
        found.append("The run kept no captions, so they cannot be counted.")
    if not has_heat:
        found.append("This fusion's attention does not say how sure it is, so grounding cannot be measured.")
    return found


def _frames(evidence: Evidence, word: str, heat: np.ndarray) -> dict[str, list[str]]:
    """By how strongly the word points: the two ends of the frames that show it, and the top of the others."""
    order, own = np.argsort(-heat.max(axis=(1, 2)), kind="stable"), evidence.in_view(word)
    groups = {"Surest, in view": order[own[order]], "Faintest, in view": order[own[order]][::-1]}
    groups["Surest, out of view" if evidence.domain else "Surest of the other frames"] = order[~own[order]]
    return {
        title: [image_url(with_heat(evidence.images[row], heat[row])) for row in rows[:SHOWN_FRAMES]]
        for title, rows in groups.items()
    }


def _failures(episodes: Sequence[Watched], model: TrainedAgent) -> list[dict[str, Any]]:
    failed = [episode for episode in episodes if episode.outcome != OUTCOMES[SUCCESS]][:SHOWN_FAILURES]
    return [for_page(episode.film(), model) for episode in failed]


def explanation_of(run: Path, words: Sequence[str] = ()) -> Explanation:
    evidence = Evidence(run, words)
    actor, examiner, found, pictures = Actor(evidence.model, SEED), evidence.examiner, [], {}
    fusion = evidence.model.network.fusion
    has_heat = fusion == "transformer" or "parsing" in fusion.lower()
    with progress("Explaining words", len(evidence.words)) as advance:
        for word in evidence.words:
            heat = actor.heat(word, evidence.images, warns=False)
            episodes = watch(actor, examiner, word, SEED) if examiner else []
            links = {
                "captions": captions_link(evidence, word),
                "inner speech": speech_link(evidence, word),
                "grounding": grounding_link(evidence, word, heat if has_heat else None),
                "policy": policy_link(episodes),
            }
            is_held_out = word in evidence.held_out
            weakest, sentence = verdict(word, links, is_held_out, bool(evidence.domain))
            found.append({"word": word, "held_out": is_held_out, "weakest": weakest, "finding": sentence, **links})
            pictures[word] = {"frames": _frames(evidence, word, heat), "failures": _failures(episodes, actor.model)}
            advance(1)
    figures = {
        "format": FORMAT,
        "agent": evidence.folder.name,
        "words": found,
        "unknown": _unknowns(evidence, has_heat),
    }
    return Explanation(figures, pictures)


def explain(run: str | Path, words: Sequence[str] = ()) -> dict[str, Any]:
    """Says which link is the weakest for each of `words`: by default the run's held-out and known ones.

    `run` is the folder of `reproduce` or of training on a dataset. The page `explanation.html` there gets the pictures.
    """
    hosts.start()
    explanation = explanation_of(Path(run), [words] if isinstance(words, str) else words)
    write_text(Path(run, PAGE), render_page("explanation.html", explanation=explanation))
    return explanation.figures
