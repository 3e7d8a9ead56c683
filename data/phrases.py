"""Whether a text names something, or nearly does."""

import difflib
import unicodedata
from functools import cache, lru_cache

import regex

from .vocabulary import space_characters, split_words

_SEAMS = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})")
SHORTEST_PART = 3  # of a compound. Without it, "bring" would be near "ring"


def plain(name: str) -> str:
    return " ".join(split_words(name))


@lru_cache(maxsize=1024)
def _readings(text: str) -> str:
    """Its words, and on a second line the same with `GreenCube2` and unspaced scripts taken apart."""
    return f"{plain(text)}\n{plain(space_characters(_SEAMS.sub(' ', text)))}"


@cache
def _forms(name: str) -> frozenset[str]:
    """Singular and plural, without spaces."""
    import inflect  # takes a second

    *first, last = split_words(name) or ["-"]
    engine, classical = inflect.engine(), inflect.engine()
    classical.classical()
    forms = {last, f"{last}s", f"{last}es", engine.plural_noun(last), classical.plural_noun(last)}
    # inflect takes the s off "glass" too, so a singular counts only if its plural is the word.
    if (singular := engine.singular_noun(last)) and engine.plural_noun(singular) == last:
        forms.add(singular)
    return frozenset("".join((*first, form)) for form in forms)


@cache
def _pattern(name: str) -> regex.Pattern[str]:
    spellings = (" ?".join(map(regex.escape, form)) for form in sorted(_forms(name)))
    return regex.compile(rf"(?<!\S)(?:{'|'.join(spellings)})(?!\S)")


def is_named(name: str, text: str) -> bool:
    """Whether `text` holds `name` as whole words: singular or plural, and written together or apart."""
    return _pattern(name).search(_readings(text)) is not None


def _bare(word: str) -> str:
    """Without accents, and in ordinary letters."""
    return regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFKD", word).casefold())


@lru_cache(maxsize=65_536)
def _is_near(form: str, word: str) -> bool:
    form, word = _bare(form), _bare(word)
    is_part = len(form) >= SHORTEST_PART and (word.startswith(form) or form in word[SHORTEST_PART:])
    is_inflected = len(form) > 4 and word.startswith(form[:-1]) and len(word) <= len(form) + 2
    is_misspelt = len(form) > 5 and difflib.SequenceMatcher(None, form, word).ratio() > 0.85
    return form == word or is_part or is_inflected or is_misspelt


def near_matches(name: str, text: str) -> list[str]:
    """The words of `text` that may be `name` in a compound, with another ending, or spelt otherwise."""
    words, parts = split_words(text), len(split_words(name))
    runs = dict.fromkeys([*words, *(" ".join(words[at : at + parts]) for at in range(len(words)))])
    forms = {plain(name).replace(" ", ""), min(sorted(_forms(name)), key=len)}
    return [
        run
        for run in runs
        if any(_is_near(form, joined := run.replace(" ", "")) for form in forms)
        or any(len(form) > 4 and form in joined for form in _forms(name) - forms)
    ]
