"""Text to words to token ids, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import regex

from .errors import InputError

PAD, END, UNKNOWN = 0, 1, 2
SPECIAL_WORDS = ("<pad>", "<end>", "<unk>")
MAX_TEXT_LENGTH = 64  # in tokens

# The scripts that put no spaces between words: Chinese characters, kana, and Thai and its neighbours.
_UNSPACED_LETTER = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=Complex_Context}]&&[\p{L}\p{N}\p{M}]]"
_UNSPACED = regex.compile(rf"(?V1)(?:(?!\p{{Inherited}}){_UNSPACED_LETTER}\p{{M}}*)+")
_CHARACTER = regex.compile(r".\p{M}*")
_TOKEN = regex.compile(
    r"""(?x)
    (?: (?<![\p{L}\p{N}]) [-+]? \.? (?=\d) )?  # a number keeps its sign,
    [\p{L}\p{N}] (?: [\p{L}\p{N}\p{M}] | (?<=\d) [.,:/] (?=\d) )*  # and its point, comma, colon or stroke
    | (?<![\p{L}\p{N}]) - | - (?![\p{L}\p{N}])  # a dash that is no hyphen
    | (?!`) [\p{S}%\#&@*/\\]"""
)
_LONGEST_MEAN_WORD = 6


def split_words(text: str) -> list[str]:
    """Lower-case runs of letters and digits. Combining marks stay with their letter."""
    text = unicodedata.normalize("NFC", text).lower()
    if text.isascii():  # the same, and many times as fast
        return re.findall("[a-z0-9]+", text)
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()


def split_tokens(text: str) -> list[str]:
    """What a learner reads: those words, with the signs and symbols that tell "turn -90" from "turn +90"."""
    return _TOKEN.findall(unicodedata.normalize("NFC", text).lower().replace("−", "-"))


def _as_tokens(texts: Iterable[str]) -> Iterable[list[str]]:
    texts = list(texts)
    return map(split_tokens, map(space_characters, texts) if lacks_spaces(texts) else texts)


def _too_long(text: str, count: int, most: int) -> InputError:
    return InputError(f"{text[:60]!r}… has {count} words, which is too long: the limit is {most}. Shorten or split it.")


def token_length(texts: Iterable[str]) -> int:
    """Room for the longest text and its END."""
    texts = list(texts)
    count, text = max([(1, ""), *zip(map(len, _as_tokens(texts)), texts, strict=True)])
    if count >= MAX_TEXT_LENGTH:
        raise _too_long(text, count, MAX_TEXT_LENGTH - 1)
    return count + 1


def lacks_spaces(texts: Iterable[str]) -> bool:
    """Whether the texts that are in such a script are mostly as written, not yet cut into words."""
    verdicts = []
    for text in texts:
        runs = [] if text.isascii() else _UNSPACED.findall(text)
        characters = sum(map(len, runs))
        if characters > len(text) / 2 or (characters > 1 and " " not in text):
            # Thai puts spaces between clauses, so a few spaces prove nothing.
            verdicts.append(" " not in text or characters > _LONGEST_MEAN_WORD * len(runs))
    return sum(verdicts) > len(verdicts) / 2


def space_characters(text: str) -> str:
    """Makes each character of such a script a word, with its combining marks."""
    return " ".join(_UNSPACED.sub(lambda run: f" {' '.join(_CHARACTER.findall(run[0]))} ", text).split())


def join_characters(text: str) -> str:
    """Undoes `space_characters`. Words of several characters stay apart."""
    alone = rf"(?<!\S){_UNSPACED_LETTER}\p{{M}}*(?!\S)"
    return text if text.isascii() else regex.sub(rf"(?V1)(?<={alone}) (?={alone})", "", text)


@dataclass(frozen=True)
class Vocabulary:
    """`words[i]` is the word of token `i`. An encoded text is its words, END, then PAD.

    One of `words` may have spaces in it. Those words in a row are then one token.
    """

    words: tuple[str, ...]

    @classmethod
    def from_texts(cls, texts: Iterable[str], min_count: int = 1) -> Self:
        return cls(SPECIAL_WORDS).extended(texts, min_count)

    def _countable(self, texts: Iterable[str]) -> Iterable[list[str]]:
        return _as_tokens(texts)

    def extended(self, texts: Iterable[str], min_count: int = 1) -> Self:
        """Appends the new words of `texts`, so that every old token keeps its id."""
        counts = Counter(word for words in self._countable(texts) for word in words)
        new = sorted(word for word, count in counts.items() if count >= min_count and word not in self._ids)
        return replace(self, words=(*self.words, *new))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _compounds(self) -> list[list[str]]:
        return sorted((word.split() for word in self.words if " " in word), key=len, reverse=True)

    @cached_property
    def _piece(self) -> regex.Pattern[str]:
        """The longest known word in an unspaced script, or else one character of it, or a run of any other."""
        known = [word for word in self.words if _UNSPACED.search(word)]
        return regex.compile(rf"(?V1)\L<known>|{_UNSPACED_LETTER}\p{{M}}*|(?:(?!{_UNSPACED_LETTER}).)+", known=known)

    def _pieces(self, text: str) -> list[str]:
        tokens = split_tokens(text)
        if text.isascii():
            return tokens
        parts = (self._piece.findall(token) if _UNSPACED.search(token) else [token] for token in tokens)
        return [piece for pieces in parts for piece in pieces if piece]

    def split(self, text: str) -> list[str]:
        """The word of each of its tokens."""
        words = self._pieces(text)
        for parts in self._compounds:
            for start in range(len(words)):
                if words[start : start + len(parts)] == parts:
                    words[start : start + len(parts)] = [" ".join(parts)]
        return words

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in self.split(text) if word not in self._ids]

    def room_for(self, texts: Iterable[str], least: int = 2) -> int:
        """A length for `encode`: `least`, or as much more as the texts need and a network takes."""
        return min(max([least, *(len(self.split(text)) + 1 for text in texts)]), MAX_TEXT_LENGTH)

    def encode(self, texts: Sequence[str], length: int) -> np.ndarray:
        """Returns int32 `[len(texts), length]`. No text is cut: one that leaves no room for END is refused."""
        tokens = np.full((len(texts), length), PAD, np.int32)
        for row, text in zip(tokens, texts, strict=True):
            ids = [self._ids.get(word, UNKNOWN) for word in self.split(text)]
            if len(ids) >= length:
                raise _too_long(text, len(ids), length - 1)
            row[: len(ids) + 1] = [*ids, END]
        return tokens

    def decode(self, tokens: Iterable[int]) -> str:
        words = []
        for token in tokens:
            if token in (PAD, END):
                break
            words.append(self.words[token])
        return " ".join(words)
