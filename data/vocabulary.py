"""Text to words to token ids, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

PAD, END, UNKNOWN = 0, 1, 2
SPECIAL_WORDS = ("<pad>", "<end>", "<unk>")
MAX_TEXT_LENGTH = 64  # in tokens

# Runs of the scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Chinese characters.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff]+"
)
_LONGEST_MEAN_WORD = 6


def split_words(text: str) -> list[str]:
    """Lower-case runs of letters and digits. Combining marks stay with their letter."""
    text = unicodedata.normalize("NFC", text).lower()
    if text.isascii():  # the same, and many times as fast
        return re.findall("[a-z0-9]+", text)
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()


def token_length(texts: Iterable[str]) -> int:
    """Room for the longest text and its END."""
    return min(max(1, *(len(split_words(text)) for text in texts)) + 1, MAX_TEXT_LENGTH)


def lacks_spaces(texts: Iterable[str]) -> bool:
    """Whether the texts that are in such a script are mostly as written, not yet cut into words."""
    verdicts = []
    for text in texts:
        runs = _UNSPACED.findall(text)
        characters = sum(map(len, runs))
        if characters > len(text) / 2 or (characters > 1 and " " not in text):
            # Thai puts spaces between clauses, so a few spaces prove nothing.
            verdicts.append(" " not in text or characters > _LONGEST_MEAN_WORD * len(runs))
    return sum(verdicts) > len(verdicts) / 2


def space_characters(text: str) -> str:
    """Makes each character of such a script a word, with its combining marks."""

    def spaced(run: re.Match[str]) -> str:
        return "".join(c if unicodedata.category(c)[0] == "M" else f" {c}" for c in run[0]) + " "

    return " ".join(_UNSPACED.sub(spaced, text).split())


@dataclass(frozen=True)
class Vocabulary:
    """`words[i]` is the word of token `i`. An encoded text is its words, END, then PAD.

    One of `words` may have spaces in it. Those words in a row are then one token.
    """

    words: tuple[str, ...]

    @classmethod
    def from_texts(cls, texts: Iterable[str], min_count: int = 1) -> "Vocabulary":
        return cls(SPECIAL_WORDS).extended(texts, min_count)

    def extended(self, texts: Iterable[str], min_count: int = 1) -> "Vocabulary":
        """Appends the new words of `texts`, so that every old token keeps its id."""
        counts = Counter(word for text in texts for word in split_words(text))
        new = sorted(word for word, count in counts.items() if count >= min_count and word not in self._ids)
        return Vocabulary((*self.words, *new))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _compounds(self) -> list[list[str]]:
        return sorted((word.split() for word in self.words if " " in word), key=len, reverse=True)

    def _split(self, text: str) -> list[str]:
        words = split_words(text)
        for parts in self._compounds:
            for start in range(len(words)):
                if words[start : start + len(parts)] == parts:
                    words[start : start + len(parts)] = [" ".join(parts)]
        return words

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in self._split(text) if word not in self._ids]

    def encode(self, texts: Sequence[str], length: int) -> np.ndarray:
        """Returns int32 `[len(texts), length]`. Words beyond `length - 1` are cut, to leave room for END."""
        tokens = np.full((len(texts), length), PAD, np.int32)
        for row, text in zip(tokens, texts, strict=True):
            ids = [self._ids.get(word, UNKNOWN) for word in self._split(text)[: length - 1]]
            row[: len(ids) + 1] = [*ids, END]
        return tokens

    def decode(self, tokens: Iterable[int]) -> str:
        words = []
        for token in tokens:
            if token in (PAD, END):
                break
            words.append(self.words[token])
        return " ".join(words)
