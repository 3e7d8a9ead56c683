"""Speech inside compiled code is an index into a list of phrases, whose first entries are the answers."""

from .kinds import COLORS

ANSWERS = ("", "…", "yes", "no", *COLORS)
SILENCE, OTHER_WORDS, YES, NO, FIRST_COLOR = range(5)


def answer_of(text: str) -> int:
    """The phrase that an utterance counts as. Only a bare answer, in any letter case, is that answer."""
    text = text.strip().lower()
    return ANSWERS.index(text) if text in ANSWERS else OTHER_WORDS
