"""Follows each word of a run through the four links."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.files import FORMAT, write_text
from ...envs.examiner import Examiner, Played
from ...envs.stepping import check_actions, gymnasium_environment
from ...envs.types import OUTCOMES, SUCCESS
from ..reports.animation import film_of, for_page, with_heat
from ..reports.pages import image_url, render_page
from ..runtime import hosts
from ..runtime.progress import progress
from ..scoring.actor import Actor
from ..scoring.lanes import Copies, NeverNamed, lane_seeds
from ..scoring.playing import LANES, agent_step, play, play_stepped
from ..training.models import TrainedAgent
from ..training.replay import Replay, in_words
from .evidence import Evidence, Sample
from .links import captions_link, grounding_link, policy_link, speech_link
from .verdicts import Setting, action_fault, finding

PAGE = "explanation.html"
SHOWN_FRAMES, SHOWN_FAILURES = 4, 2
ROUNDS = 2  # of an episode in each lane, shared among the tasks
OWN_LANES, PATIENCE = 10, 300  # in a user's environment: its copies, and the resets in which a word must come up
SEED = 1  # so that looking for a remedy is no tuning on the published episodes


class Explanation(NamedTuple):
    figures: dict[str, Any]
    pictures: dict[str, dict[str, Any]]  # of each word, for a page


def _unknowns(evidence: Evidence, has_heat: bool) -> list[str]:
    found = []
    if not evidence.domain:
        found.append(
            "A dataset does not say what is in view. Recall and grounding go by the frames whose captions name a word, "
            "and precision and confusion cannot be known. Only played episodes show success: `--env` adds some."
        )
    if evidence.captions is None:
        found.append("The run kept no captions, so they cannot be counted.")
    if not has_heat:
        found.append("This fusion's attention does not say how sure it is, so grounding cannot be measured.")
    return found


def _frames(evidence: Evidence, sample: Sample, word: str, heat: np.ndarray) -> dict[str, list[str]]:
    """By how strongly the word points: the two ends of the frames that show it, and the top of the others."""
    order, own = np.argsort(-heat.max(axis=(1, 2)), kind="stable"), sample.in_view(word)
    groups = {"Surest, in view": order[own[order]], "Faintest, in view": order[own[order]][::-1]}
    groups["Surest, out of view" if evidence.domain else "Surest of the other frames"] = order[~own[order]]
    return {
        title: [image_url(with_heat(sample.images[row], heat[row])) for row in rows[:SHOWN_FRAMES]]
        for title, rows in groups.items()
    }


def _played(examiner: Examiner, model: TrainedAgent, word: str) -> list[Played]:
    trials = examiner.trials_of(model.origin.held_out, None, word)
    return [
        each for own in play(examiner, model, trials, -(-ROUNDS // len(trials)) * LANES, SEED, True) for each in own
    ]


def _played_in(environment: str, actor: Actor, word: str) -> list[Played]:
    """Episodes of a user's Gymnasium environment whose instruction names the word. There may be none."""
    envs = [gymnasium_environment(environment) for _ in range(OWN_LANES)]
    with closing(Copies(envs, lane_seeds(SEED, OWN_LANES), word, PATIENCE)) as lanes:
        check_actions(lanes.steppers[0].space, actor.model.movement, actor.model.ranges)
        actor.reset()
        try:
            return play_stepped(agent_step(actor, lanes, filmed=True), OWN_LANES, ROUNDS * OWN_LANES, f"Filming {word}")
        except NeverNamed:
            return []


def _failures(episodes: Sequence[Played], model: TrainedAgent) -> list[dict[str, Any]]:
    failed = [episode for episode in episodes if episode.ending.outcome != OUTCOMES[SUCCESS]][:SHOWN_FAILURES]
    return [for_page(film_of(each, lambda still: with_heat(still.image, still.heat)), model) for each in failed]


def _conclusion(words: Sequence[dict[str, Any]], run: Setting) -> dict[str, str]:
    """Of the agent as a whole. One that has no words to tell apart is judged by its actions."""
    weak, unknown = ([each["word"] for each in words if each["verdict"] == kind] for kind in ("weak", "unknown"))
    if weak:
        return {"verdict": "weak", "finding": f"Do not let this agent move a robot for {', '.join(weak)}."}
    if not words and (fault := action_fault(run.actions, run.played)):
        return {"verdict": "weak", "finding": f"Do not let this agent move a robot. {fault}"}
    if unknown or not (words or run.actions):
        about = f"for {', '.join(unknown)}" if unknown else "at all, since no episode was held back from training"
        return {"verdict": "unknown", "finding": f"It cannot be told whether this agent works {about}."}
    return {"verdict": "sound", "finding": "Every check passed, in episodes that no learner saw."}


def _explained(evidence: Evidence, env: str | None) -> Explanation:
    model, examiner, found, pictures = evidence.model, evidence.examiner, [], {}
    actor, sample = Actor(model, SEED, strict=False), evidence.unseen or evidence.trained
    has_heat = "transformer" in model.network.fusion or "parsing" in model.network.fusion.lower()
    compared = dict.fromkeys((*evidence.words, *evidence.held_out, *evidence.known))
    heats = {word: actor.heat(word, sample.images, warns=False) for word in compared}
    actions, changes = dict[str, Any](), dict.fromkeys(evidence.words)
    if replay := Replay(model, evidence.data) if model.held_back else None:
        actions, changes = replay.figures(model.params), replay.changes(model.params, evidence.words)
        actions = {} if actions["error"] is None else actions
    played, reads_captions = model.network.actions_per_observation, model.origin.condition not in ("bc", "reference")
    run = Setting(bool(evidence.domain), bool(evidence.unseen), reads_captions, actions, played)
    with progress("Explaining words", len(evidence.words)) as advance:
        for word in evidence.words:
            episodes = _played_in(env, actor, word) if env else _played(examiner, model, word) if examiner else []
            links = {
                "captions": captions_link(evidence, word),
                "inner speech": speech_link(evidence, word),
                "grounding": grounding_link(evidence, sample, word, heats if has_heat else None),
                "policy": policy_link(episodes, changes[word]),
            }
            verdict, weakest, sentence = finding(word, links, is_held_out := word in evidence.held_out, run)
            judged = {"verdict": verdict, "weakest": weakest, "finding": sentence}
            found.append({"word": word, "held_out": is_held_out, **judged, **links})
            pictures[word] = {
                "frames": _frames(evidence, sample, word, heats[word]),
                "failures": _failures(episodes, model),
            }
            advance(1)
    figures = {
        "format": FORMAT,
        "agent": evidence.folder.name,
        **_conclusion(found, run),
        "held_back_episodes": list(model.held_back),
        "actions": actions | {"finding": in_words(actions)} if actions else None,
        "words": found,
        "unknown": _unknowns(evidence, has_heat),
    }
    return Explanation(figures, pictures)


def explanation_of(run: Path, words: Sequence[str] = (), env: str | None = None) -> Explanation:
    with Evidence(run, words) as evidence:
        return _explained(evidence, env)


def explain(run: str | Path, words: Sequence[str] = (), env: str | None = None) -> dict[str, Any]:
    """Says which link is the weakest for each of `words`: by default the run's held-out and known ones.

    `run` is the folder of `reproduce` or of training on a dataset. The page `explanation.html` there gets the pictures.
    `env` is the id of a Gymnasium environment, in which the agent also plays episodes about each word.
    """
    hosts.start()
    explanation = explanation_of(Path(run), [words] if isinstance(words, str) else words, env)
    hosts.on_leader(lambda: write_text(Path(run, PAGE), render_page("explanation.html", explanation=explanation)))
    return explanation.figures


def in_lines(figures: dict[str, Any]) -> list[str]:
    """What `explain` found, for a terminal."""
    marks = {"sound": "passed", "unknown": "cannot tell"}
    lines = [
        f"{each['word']} ({each['weakest'] or marks[each['verdict']]}): {each['finding']}" for each in figures["words"]
    ]
    return [*lines, *([figures["actions"]["finding"]] if figures["actions"] else []), f"Verdict: {figures['finding']}"]
