"""Which words name things in an agent's training texts, and so whether an instruction names one that it knows.

It goes by the places of words alone, since no learner is told which are nouns.
"""

import itertools
from collections import Counter, defaultdict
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
    following = defaultdict[str, Counter[str]](Counter)
    for before, word in (pair for text in texts for pair in itertools.pairwise((START, *text))):
        following[before][word] += 1
    nouns = {word for before, words in following.items() if before not in last for word in words if word in last}
    # What follows the word with the most followers is a noun too, unless it comes before several, as "red" does.
    varied = max((following[word].keys() for word in sorted(uses.keys() - last)), key=len, default={}.keys())
    if len(varied) > 1:
        nouns |= {word for word in varied if len(following[word]) < 2 or following[word].keys() - nouns - varied}
    before_nouns = {word: sum(following[word][noun] for noun in nouns) for word in uses.keys() - last - nouns}
    lead_ins = {word for word, count in before_nouns.items() if count >= LEADS_IN * uses[word]}
    nouns |= {word for before in lead_ins for word in following[before]} - lead_ins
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
