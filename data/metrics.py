"""CIDEr-D and BLEU as pycocoevalcap computes them, on the words of `split_words`.

`predictions[i]` is the caption proposed for image `i`, and `references[i]` holds that image's true captions.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean

from .errors import InputError
from .vocabulary import split_words

ORDERS = 4
LENGTH_SIGMA = 6.0

Ngram = tuple[str, ...]
References = Sequence[Sequence[str]]


def score_captions(predictions: Sequence[str], references: References) -> dict[str, float]:
    """Returns `cider_d` and `bleu_1` to `bleu_4`."""
    bleus = {f"bleu_{n}": value for n, value in enumerate(bleu(predictions, references), 1)}
    return {"cider_d": fmean(cider_d(predictions, references)), **bleus}


def bleu(predictions: Sequence[str], references: References) -> list[float]:
    """Corpus BLEU-1 to BLEU-4 (Papineni et al. 2002), against each image's closest reference length."""
    _check(references)
    matched, proposed = [0] * ORDERS, [0] * ORDERS
    length = reference_length = 0
    for prediction, texts in zip(predictions, references, strict=True):
        words, truths = split_words(prediction), [split_words(text) for text in texts]
        most: Counter[Ngram] = Counter()
        for truth in truths:
            most |= _ngrams(truth)
        for ngram, count in _ngrams(words).items():
            matched[len(ngram) - 1] += min(count, most[ngram])
            proposed[len(ngram) - 1] += count
        length += len(words)
        reference_length += min((abs(len(truth) - len(words)), len(truth)) for truth in truths)[1]
    precisions = [_ratio(hits, total) for hits, total in zip(matched, proposed, strict=True)]
    brevity = math.exp(min(0.0, 1 - 1 / _ratio(length, reference_length)))
    return [brevity * math.prod(precisions[:n]) ** (1 / n) for n in range(1, ORDERS + 1)]


def cider_d(predictions: Sequence[str], references: References) -> list[float]:
    """Each image's CIDEr-D (Vedantam et al. 2015), from 0 to 10.

    N-grams are weighted by their rarity among `references`, so a lone image always scores 0.
    """
    _check(references)
    rarity = _Rarity(references)
    scores = []
    for prediction, texts in zip(predictions, references, strict=True):
        counts, norms, length = rarity.describe(prediction)
        total = 0.0
        for text in texts:
            true_counts, true_norms, true_length = rarity.describe(text)
            overlap = sum(
                min(count, true_counts[ngram])
                * true_counts[ngram]
                * rarity.of(ngram) ** 2
                / (norms[len(ngram) - 1] * true_norms[len(ngram) - 1])
                for ngram, count in counts.items()
                if ngram in true_counts
            )
            total += overlap * _length_penalty(length - true_length)
        scores.append(10 * total / (ORDERS * len(texts)))
    return scores


def best_constant_caption(candidates: Iterable[str], references: References) -> tuple[str, float]:
    """The candidate with the highest CIDEr-D when given for every image, and that score.

    Exact, in time linear in the text: CIDEr-D is a sum over shared n-grams, so the references' side of
    each term is added up once for all candidates. Ties go to the first in sorted order.
    """
    _check(references)
    rarity = _Rarity(references)
    weights: dict[Ngram, dict[tuple[int, int], float]] = defaultdict(lambda: defaultdict(float))
    for texts in references:
        for text in texts:
            counts, norms, length = rarity.describe(text)
            for ngram, count in counts.items():
                weight = count * rarity.of(ngram) ** 2 / norms[len(ngram) - 1]
                weights[ngram][count, length] += weight / len(texts)

    @cache
    def gain(ngram: Ngram, count: int, length: int) -> float:
        return sum(
            min(count, true_count) * weight * _length_penalty(length - true_length)
            for (true_count, true_length), weight in weights[ngram].items()
        )

    def score(text: str) -> float:
        counts, norms, length = rarity.describe(text)
        total = sum(gain(g, count, length) / norms[len(g) - 1] for g, count in counts.items() if g in weights)
        return 10 * total / (ORDERS * len(references))

    best = max(sorted(set(candidates)), key=score, default=None)
    if best is None:
        raise InputError("There are no captions to choose a constant caption from.")
    return best, score(best)


class _Rarity:
    """Inverse document frequencies, a document being all the references of one image."""

    def __init__(self, references: References) -> None:
        self._images = len(references)
        self._frequency: Counter[Ngram] = Counter()
        for texts in references:
            self._frequency.update({ngram for text in texts for ngram in _ngrams(split_words(text))})

    def of(self, ngram: Ngram) -> float:
        return math.log(self._images / self._frequency.get(ngram, 1))

    def describe(self, text: str) -> tuple[Counter[Ngram], list[float], int]:
        """A text's n-gram counts, its tf-idf norm at each order (1 in place of 0), and its length."""
        words = split_words(text)
        counts = _ngrams(words)
        squares = [0.0] * ORDERS
        for ngram, count in counts.items():
            squares[len(ngram) - 1] += (count * self.of(ngram)) ** 2
        return counts, [math.sqrt(square) or 1.0 for square in squares], len(words)


def _ngrams(words: Sequence[str]) -> Counter[Ngram]:
    return Counter(tuple(words[i : i + n]) for n in range(1, ORDERS + 1) for i in range(len(words) - n + 1))


def _length_penalty(difference: int) -> float:
    return math.exp(-(difference**2) / (2 * LENGTH_SIGMA**2))


def _ratio(part: int, whole: int) -> float:
    """Division with pycocoevalcap's guards against zero, which show in the scores of tiny corpora."""
    return (part + 1e-15) / (whole + 1e-9)


def _check(references: References) -> None:
    if not references or not all(references):
        raise InputError("Scoring needs at least one image, and a reference caption for each image.")
    if any(isinstance(texts, str) for texts in references):
        raise TypeError("Each image's references must be a sequence of captions, not one string.")
