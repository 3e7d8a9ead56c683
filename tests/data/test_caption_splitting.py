import random

import pytest

from innerspeech.data.captions import Caption, split_by_image
from innerspeech.data.errors import InputError

CAPTIONS = [Caption(f"{image}.jpg", f"caption {n}") for image in range(50) for n in range(3)]


def images(splits):
    return [{caption.image for caption in split} for split in splits]


def test_each_image_goes_whole_into_one_split():
    splits = split_by_image(CAPTIONS, validation=0.1, test=0.2)
    assert [len(names) for names in images(splits)] == [35, 5, 10]
    assert [len(split) for split in splits] == [105, 15, 30]
    assert {caption for split in splits for caption in split} == set(CAPTIONS)


def test_the_seed_matters_and_row_order_does_not():
    shuffled = random.Random(0).sample(CAPTIONS, len(CAPTIONS))
    assert split_by_image(shuffled, seed=1) == split_by_image(CAPTIONS, seed=1)
    assert split_by_image(CAPTIONS, seed=2).test != split_by_image(CAPTIONS, seed=1).test


def test_a_small_share_gets_one_image_and_no_share_gets_none():
    assert [len(names) for names in images(split_by_image(CAPTIONS[:9], validation=0))] == [2, 0, 1]


def test_stated_splits_are_followed():
    captions = [Caption(name, "a dog", split=name) for name in ("test", "val", "restval", "train")]
    assert images(split_by_image(captions)) == [{"train", "restval"}, {"val"}, {"test"}]


@pytest.mark.parametrize(("stated", "sizes"), [("test", [36, 4, 10]), ("val2014", [36, 10, 4]), ("train", [40, 5, 5])])
def test_a_set_that_is_not_stated_is_drawn_from_the_training_images(stated, sizes):
    splits = split_by_image(Caption(str(n), "a dog", split=stated if n < 10 else "train") for n in range(50))
    assert [len(split) for split in splits] == sizes
    assert {caption.split for caption in splits.train} == {"train"}


@pytest.mark.parametrize(
    ("captions", "shares", "cause"),
    [
        (CAPTIONS[:6], {}, "2 images are too few"),
        (CAPTIONS, {"test": 0.9}, "sum below 1"),
        ([Caption("a", "x", split="train"), Caption("a", "y", split="test")], {}, "in both"),
        ([Caption("a", "x", split="train"), Caption("b", "y")], {}, "'b' .* has the split None"),
    ],
)
def test_impossible_splits_are_refused(captions, shares, cause):
    with pytest.raises(InputError, match=cause):
        split_by_image(captions, **shares)
