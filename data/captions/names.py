"""Matches image names that are written differently in two places."""

import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection


def match_names(names: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Maps each of `names` that can be matched to one of `known`.

    A name may differ in letter case or in leading folders, or lack its suffix. Such a match counts only if
    it is the sole one in both directions, so that `train/1.png` and `test/1.png` never become one image.
    """
    known = set(known)
    exact = {name: name for name in names if name in known}
    if len(exact) == len(names):
        return exact
    by_whole, by_ending = defaultdict(list), defaultdict(list)
    for name in known:
        for spelling in {_fold(name), posixpath.splitext(_fold(name))[0]}:
            by_whole[spelling].append(name)
            for ending in _endings(spelling):
                by_ending[ending].append(name)

    def candidates(name: str) -> list[str]:
        shortened = (by_whole[ending] for ending in _endings(name) if ending in by_whole)
        return by_whole.get(name) or by_ending.get(name) or next(shortened, [])

    loose = {n: found[0] for n in names if n not in exact and len(found := candidates(_fold(n))) == 1}
    claims = Counter([*exact, *loose.values()])
    return exact | {name: match for name, match in loose.items() if claims[match] == 1}


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _endings(name: str) -> list[str]:
    """`a/b/c` gives `b/c` and `c`."""
    return [name[i + 1 :] for i, character in enumerate(name) if character == "/"]
