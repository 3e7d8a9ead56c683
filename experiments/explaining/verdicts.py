"""Which link is the weakest, in a sentence that says what to try. Each check returns one, or None if all is well."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from .links import Link

FEW_CAPTIONS = 10
SELDOM_SAID = 0.03  # of the frames that show it. A caption names only some of what is there
LEAST_SKILL = 0.4  # of the way from a blind guess's precision to 1
LEAST_TRUE = 0.8  # the share of a word's captions whose frames show it
ENOUGH_SUCCESS = 0.65
FAINT = 0.25  # the share of the frames with its object in which it points
CONFUSED, RIVALLED = 0.8, 0.5  # how often it points without its object, over how often with it
SAME_PLACE = 0.6  # the share of frames from which a word's peak counts as stuck, or as another word's
EVERYWHERE = 0.4  # the share of all cells
ENOUGH_FRAMES = 5  # that are known to show it, to call a word sound
BETTER = 0.9  # an error must be below this share of a baseline's
LEAST_CHANGE = 0.25  # of the actions when another object is named, as a share of their error
LONG_CHUNK = 4  # steps. Over fewer, no agent beats repeating the last action of a smooth motion

Verdict = Literal["weak", "unknown", "sound"]


class Finding(NamedTuple):
    verdict: Verdict
    weakest: str | None
    sentence: str


def _captions_fault(word: str, link: Link) -> str | None:
    if link["count"] is not None and link["count"] < FEW_CAPTIONS:
        return f"Only {link['count']} captions name “{word}”, so add some, or spell it as the captions do."
    if link["true"] is not None and link["true"] < LEAST_TRUE:
        return (
            f"Only {link['true']:.0%} of the captions that name “{word}” are of frames that show it, so correct them."
        )
    return None


def _speech_fault(word: str, link: Link) -> str | None:
    advice = "so train the captioner for longer, or add captions of it"
    if link["said"] is None:
        return None
    if not link["said"] or (link["recall"] is not None and link["recall"] < SELDOM_SAID):
        return f"Inner speech hardly ever says “{word}”, {advice}."
    if link["precision"] is not None and link["precision"] - link["in_view"] < LEAST_SKILL * (1 - link["in_view"]):
        return f"Only {link['precision']:.0%} of the frames of which inner speech says “{word}” show one, {advice}."
    return None


def _place_fault(word: str, link: Link) -> str | None:
    """These need no knowledge of what is in a frame."""
    advice = "so add captions that name each object in many places, and train again"
    if (link["covered"] or 0) > EVERYWHERE:
        return f"“{word}” fits {link['covered']:.0%} of all cells, so it tells nothing apart, {advice}."
    if (link["same_cell"] or 0) > SAME_PLACE:
        return f"“{word}” peaks in one and the same cell in {link['same_cell']:.0%} of the frames, {advice}."
    shared = link["cell_shared_with"]
    if shared and shared[other := max(shared, key=shared.__getitem__)] > SAME_PLACE:
        return f"“{word}” peaks just where “{other}” does in {shared[other]:.0%} of the frames, {advice}."
    return None


def _grounding_fault(word: str, link: Link, is_sure: bool, ratio: float) -> str | None:
    """Without `is_sure`, a frame that is not known to show the object may still do so."""
    advice = "so train the agent for longer, raise agent.losses.caption_matching, or use larger frames"
    if link["in_view"] is None:
        return None
    if link["in_view"] < FAINT and (is_sure or link["frames_in_view"] >= ENOUGH_FRAMES):
        return f"“{word}” points at nothing in {1 - link['in_view']:.0%} of the frames that show one, {advice}."
    if (link["out_of_view"] or 0) > CONFUSED * link["in_view"] and is_sure:
        return f"“{word}” points at something in {link['out_of_view']:.0%} of the frames without one, {advice}."
    others = {other: share for other, share in link["by_object"].items() if other != word and share is not None}
    if is_sure and others and others[rival := max(others, key=others.__getitem__)] > ratio * link["in_view"]:
        advice = "so add captions of both, or use larger frames"
        return f"“{word}” also points at the {rival}, in {others[rival]:.0%} of its frames, {advice}."
    return None


def action_fault(actions: Mapping[str, Any], played: int) -> str | None:
    """Of the figures of a `Replay`."""
    advice = "so add demonstrations or updates"
    if (error := actions.get("error")) is None:
        return None
    if error > BETTER * actions["usual_action_error"] > 0:
        return f"In held-back episodes its actions are hardly better than always making the usual one, {advice}."
    if played >= LONG_CHUNK and error > actions["last_action_error"] > 0:
        return f"In held-back episodes its actions are worse than repeating the last one, {advice}."
    if (other := actions["other_object_error"]) is not None and actions["own_object_error"] > BETTER * other:
        return (
            "Its actions fit the demonstrations as well when the instruction names another object, so it does not "
            "follow the word. Add demonstrations in which several objects could be meant, and captions of them."
        )
    return None


def _policy_fault(word: str, link: Link, actions: Mapping[str, Any], played: int) -> str | None:
    """Episodes that it played say more than recorded ones."""
    if link["success"] is not None:
        return (
            f"Only {link['success']:.0%} of the episodes about “{word}” succeed, though no fault shows in where it "
            "points, so add demonstrations or updates, and watch the failures."
            if link["success"] < ENOUGH_SUCCESS
            else None
        )
    if link["action_change"] is not None and link["action_change"] < LEAST_CHANGE * actions["error"]:
        return (
            f"Its actions hardly change when the instruction names “{word}” in another object's place. "
            "Add demonstrations in which several objects could be meant, and captions of them."
        )
    return action_fault(actions, played)


def _doubt(word: str, links: Mapping[str, Any], is_unseen: bool) -> str | None:
    """Why a word in which no fault shows cannot be called sound."""
    if links["policy"]["success"] is not None:
        return None
    if not is_unseen:
        return "no episode was held back from training, and an agent can look right in frames that it has learned"
    if links["grounding"]["frames_in_view"] < ENOUGH_FRAMES:
        return f"fewer than {ENOUGH_FRAMES} held-back frames are known to show it"
    if links["policy"]["action_change"] is None:
        return f"no held-back instruction has an object in whose place “{word}” could stand"
    return None


class Setting(NamedTuple):
    """What holds for every word of a run."""

    knows_the_world: bool
    is_unseen: bool  # whether grounding was measured in frames that no learner saw
    reads_captions: bool
    actions: Mapping[str, Any]
    played: int


def finding(word: str, links: Mapping[str, Any], is_held_out: bool, run: Setting) -> Finding:
    """A word that points wrongly is traced back to the first link that can have caused it."""
    policy, captions = _policy_fault(word, links["policy"], run.actions, run.played), links["captions"]
    grounding = _grounding_fault(word, links["grounding"], run.knows_the_world, RIVALLED if policy else CONFUSED)
    if (links["policy"]["success"] or 0) < ENOUGH_SUCCESS:  # a thing that never moves rightly has one place
        grounding = grounding or _place_fault(word, links["grounding"])
    is_unmeasured = links["grounding"]["in_view"] is None and (policy or links["policy"]["success"] is None)
    has_no_speech = is_held_out and not run.reads_captions
    if grounding or is_unmeasured or has_no_speech or captions["count"] == 0:
        # Demonstrations teach a known word too, so only a want of any caption keeps it from pointing.
        if (is_held_out or captions["count"] == 0) and (fault := _captions_fault(word, captions)):
            return Finding("weak", "captions", fault)
        if has_no_speech:
            fault = f"This agent had no inner speech to learn “{word}” from, so train one with it, as bc+cm."
            return Finding("weak", "inner speech", fault)
        if is_held_out and (fault := _speech_fault(word, links["inner speech"])):
            return Finding("weak", "inner speech", fault)
    if grounding and is_held_out and captions["always_with"] and "also points" in grounding:
        fault = f"{grounding.partition(', so')[0]}, and its captions always have “{captions['always_with'][0]}”"
        return Finding("weak", "captions", f"{fault}, so vary them.")
    if grounding or policy:
        return Finding("weak", "grounding", grounding) if grounding else Finding("weak", "policy", str(policy))
    if doubt := _doubt(word, links, run.is_unseen):
        return Finding("unknown", None, f"It cannot be told whether “{word}” works: {doubt}.")
    return Finding("sound", None, f"Every check of “{word}” passed, in episodes that no learner saw.")
