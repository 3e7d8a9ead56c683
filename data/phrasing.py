"""Which words name things in an agent's training texts, and so whether an instruction names one that it knows.

It goes by the places of words alone, since no learner is told which are nouns.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

LEADS_IN = 0.3  # the share of a word's uses that a noun must follow
START = ""


@dataclass(frozen=True)
class Phrasing:
    nouns: tuple[str, ...] = ()
    lead_ins: tuple[str, ...] = ()
    """Words such as "the" and "red", which come before a noun."""
    silence: bool = True
    """Whether any demonstrated step had no instruction."""


def phrasing_of(instructions: Sequence[Sequence[str]], captions: Iterable[Sequence[str]]) -> Phrasing:
    """Each text is its words. A noun ends some text after a word that ends none, or comes after a lead-in."""
    texts = list(filter(None, dict.fromkeys(map(tuple, (*instructions, *captions)))))
    last, uses = {text[-1] for text in texts}, Counter(word for text in texts for word in text)
    pairs = Counter(pair for text in texts for pair in itertools.pairwise((START, *text)))
    nouns = {word for before, word in pairs if word in last and before not in last}
    before_nouns = Counter[str]()
    for (before, word), count in pairs.items():
        before_nouns[before] += count * (word in nouns and before not in last)
    lead_ins = {word for word, count in uses.items() if before_nouns[word] >= LEADS_IN * count}
    nouns |= {word for before, word in pairs if before in lead_ins} - lead_ins
    return Phrasing(tuple(sorted(nouns)), tuple(sorted(lead_ins)), not all(instructions))


def unknown_object(
    phrasing: Phrasing, words: Sequence[str], unknown: Collection[str], named: Collection[str]
) -> list[str]:
    """The unknown words that stand where an instruction's first object should. `named` are further nouns.

    Other unknown words, such as "please" or the "shiny" of "the shiny cube", do no harm.
    """
    nouns = {*phrasing.nouns, *named} if phrasing.nouns else set(words) - set(unknown)
    first = next((place for place, word in enumerate(words) if word in nouns), None)
    if first is None:
        return [word for word in words if word in unknown]
    for place, (before, word) in enumerate(itertools.pairwise(words[:first]), 1):
        between = [each for each in words[place:first] if each not in unknown]
        if (
            before in phrasing.lead_ins
            and word in unknown
            and (before in between or set(between) - {*phrasing.lead_ins})
        ):
            return [word]
    return []
