import math
import random
from statistics import fmean

import pytest

from innerspeech.data.errors import InputError
from innerspeech.data.metrics import best_constant_caption, bleu, cider_d, score_captions

REFERENCES = [
    ["A red drum on the bed.", "the drum is red", "a drum on a bed"],
    ["a teddy-bear on the floor", "a brown bear sits on the floor, by the bed"],
    ["two ducks", "two yellow ducks on a shelf"],
    ["a blue ball"],
]
PREDICTIONS = ["a RED drum on a a bed", "a bear on the floor", "ducks!", ""]
# From pycocoevalcap 1.2, given the captions above in lower case and with spaces for punctuation.
CIDER_D = [3.72401888, 3.98529614, 1.31098894, 0.0]
BLEU = [0.67859214, 0.6317349, 0.5681202, 0.46040771]


def test_scores_agree_with_pycocoevalcap():
    assert cider_d(PREDICTIONS, REFERENCES) == pytest.approx(CIDER_D, abs=1e-7)
    expected = {"cider_d": fmean(CIDER_D)} | {f"bleu_{n}": value for n, value in enumerate(BLEU, 1)}
    assert score_captions(PREDICTIONS, REFERENCES) == pytest.approx(expected, abs=1e-7)


def test_cider_d_by_hand():
    # All n-grams are equally rare. An exact match has cosine 1 at all four orders. "e f" shares 2 of 4
    # words and 1 of 3 bigrams with its reference, and is two words short.
    partial = 10 / 4 * (2 / math.sqrt(2 * 4) + 1 / math.sqrt(3)) * math.exp(-(2**2) / (2 * 6**2))
    assert cider_d(["a b c d", "e f"], [["a b c d"], ["e f g h"]]) == pytest.approx([10, partial])


def test_bleu_clips_counts_and_penalises_brevity():
    # "a" counts once, so 2 of 3 words and 1 of 2 bigrams match, in 3 words against 6.
    brevity = math.exp(1 - 6 / 3)
    assert bleu(["a a b"], [["a b c d e f"]])[:2] == pytest.approx([brevity * 2 / 3, brevity * (1 / 3) ** 0.5])


def test_bleu_takes_the_shorter_of_two_equally_close_references():
    assert bleu(["a b c"], [["a b c d", "a b"]])[0] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_constant_is_that_of_a_full_search(seed):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices("abcdefgh", k=rng.randint(1, 9))) for _ in range(45)]
    candidates, references = texts[:20], [texts[i : i + 2 + i % 2] for i in range(20, 44, 3)]
    scores = {text: fmean(cider_d([text] * len(references), references)) for text in candidates}
    best = max(scores, key=scores.get)
    assert best_constant_caption(candidates, references) == (best, pytest.approx(scores[best]))


@pytest.mark.parametrize("references", [[], [[]]])
def test_scoring_needs_references(references):
    with pytest.raises(InputError, match="reference"):
        score_captions(["a dog"] * len(references), references)
