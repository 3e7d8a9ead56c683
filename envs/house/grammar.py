"""Draws sentences from rules. In a rule, `(a|b|)` is a choice, `<name>` another rule, and `{name}` a slot."""

import random
import re
from collections.abc import Mapping, Sequence

Rules = Mapping[str, Sequence[str]]
_CHOICE, _RULE = re.compile(r"\(([^()]*)\)"), re.compile(r"<([a-z_ ]+)>")


def draw(rules: Rules, pattern: str, rng: random.Random) -> str:
    """One wording of `pattern`, with its slots still open."""
    while _RULE.search(pattern) or _CHOICE.search(pattern):
        pattern = _RULE.sub(lambda found: f"({rng.choice(rules[found[1]])})", pattern)
        pattern = _CHOICE.sub(lambda found: rng.choice(found[1].split("|")), pattern)
    return pattern


def tidied(text: str) -> str:
    """With single spaces, `an` before a vowel, and a capital to each sentence."""
    text = re.sub(r" ([,.?!])", r"\1", " ".join(text.split()))
    text = re.sub(r"\ba (?=[aeiou])", "an ", text)
    return re.sub(r"(^|[.?!] )([a-z])", lambda found: found[1] + found[2].upper(), text)
