"""Which link is the weakest, in a sentence that says what to try. Each check returns one, or None if all is well."""

from collections.abc import Mapping
from typing import Any

from .links import Link

FEW_CAPTIONS = 10
SELDOM_SAID = 0.03  # of the frames that show it. A caption names only some of what is there
LEAST_SKILL = 0.4  # of the way from a blind guess's precision to 1
LEAST_TRUE = 0.8  # the share of a word's captions whose frames show it
ENOUGH_SUCCESS = 0.65
FAINT = 0.25  # the share of the frames with its object in which it points
CONFUSED, RIVALLED = 0.8, 0.5  # how often it points without its object, over how often with it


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
        return f"This agent had no inner speech to learn “{word}” from, so train one with it, as bc+cm."
    if not link["said"] or (link["recall"] is not None and link["recall"] < SELDOM_SAID):
        return f"Inner speech hardly ever says “{word}”, {advice}."
    if link["precision"] is not None and link["precision"] - link["in_view"] < LEAST_SKILL * (1 - link["in_view"]):
        return f"Only {link['precision']:.0%} of the frames of which inner speech says “{word}” show one, {advice}."
    return None


def _grounding_fault(word: str, link: Link, is_sure: bool, ratio: float) -> str | None:
    """Without `is_sure`, a frame that is not known to show the object may still do so."""
    advice = "so train the agent for longer, raise agent.losses.caption_matching, or use larger frames"
    if link["in_view"] is None:
        return None
    if link["in_view"] < FAINT:
        return f"“{word}” points at nothing in {1 - link['in_view']:.0%} of the frames that show one, {advice}."
    if (link["out_of_view"] or 0) > (CONFUSED * link["in_view"] if is_sure else 0.98):
        return f"“{word}” points at something in {link['out_of_view']:.0%} of the frames without one, {advice}."
    others = {other: share for other, share in link["by_object"].items() if other != word and share is not None}
    if is_sure and others and others[rival := max(others, key=others.__getitem__)] > ratio * link["in_view"]:
        advice = "so add captions of both, or use larger frames"
        return f"“{word}” also points at the {rival}, in {others[rival]:.0%} of its frames, {advice}."
    return None


def _policy_fault(word: str, link: Link) -> str | None:
    if link["success"] is None or link["success"] >= ENOUGH_SUCCESS:
        return None
    return (
        f"Only {link['success']:.0%} of the episodes about “{word}” succeed, though nothing is wrong with where it "
        "points, so add demonstrations or updates, and watch the failures."
    )


def verdict(word: str, links: Mapping[str, Any], is_held_out: bool, knows_the_world: bool) -> tuple[str | None, str]:
    """A word that points wrongly is traced back to the first link that can have caused it."""
    policy, captions = _policy_fault(word, links["policy"]), links["captions"]
    grounding = _grounding_fault(word, links["grounding"], knows_the_world, RIVALLED if policy else CONFUSED)
    is_unseen = links["grounding"]["in_view"] is None and (policy or links["policy"]["success"] is None)
    has_no_speech = is_held_out and links["inner speech"]["said"] is None
    if grounding or is_unseen or has_no_speech or captions["count"] == 0:
        # Demonstrations teach a known word too, so only a want of any caption keeps it from pointing.
        if (is_held_out or captions["count"] == 0) and (fault := _captions_fault(word, captions)):
            return "captions", fault
        if is_held_out and (fault := _speech_fault(word, links["inner speech"])):
            return "inner speech", fault
    if grounding and is_held_out and captions["always_with"] and "also points" in grounding:
        companion = captions["always_with"][0]
        return (
            "captions",
            f"{grounding.partition(', so')[0]}, and its captions always have “{companion}”, so vary them.",
        )
    if grounding or policy:
        return ("grounding", grounding) if grounding else ("policy", str(policy))
    return None, f"No link that could be measured is weak for “{word}”."
