"""How retired models read text: letters and digits alone, and no more of them than there is room for."""

from collections.abc import Iterable

from ..data.vocabulary import MAX_TEXT_LENGTH, Vocabulary, split_words


class RetiredVocabulary(Vocabulary):
    def _pieces(self, text: str) -> list[str]:
        return split_words(text)

    def _countable(self, texts: Iterable[str]) -> Iterable[list[str]]:
        return map(split_words, texts)


def retired_length(texts: Iterable[str]) -> int:
    return min(max(1, *(len(split_words(text)) for text in texts)) + 1, MAX_TEXT_LENGTH)
