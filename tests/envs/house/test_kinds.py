import pytest

from innerspeech.data.errors import InputError
from innerspeech.envs.house.kinds import built_in_kinds, parse_kind

BOX = {"shape": "box", "at": [0.1, 0, 0.2], "size": [0.4, 0.2, 0.4]}


def test_a_kind_knows_its_extent():
    kind = parse_kind({"name": "crate", "parts": [BOX]})
    assert (kind.half_size, kind.height) == (pytest.approx((0.3, 0.1)), pytest.approx(0.4))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Lift the DRUM.", True),
        ("two drums", True),
        ("a bongo", True),
        ("a drummer", False),
        ("an eardrum", False),
    ],
)
def test_naming_counts_whole_words_plurals_and_synonyms(text, named):
    assert built_in_kinds()[0].is_named_in(text) == named


def test_no_name_is_shared_between_kinds():
    kinds = built_in_kinds()
    assert [(a.name, b.name) for a in kinds for b in kinds if a is not b and a.is_named_in(" . ".join(b.names))] == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "?"}, "name must be a word"),
        ({"colour": "red"}, "unknown fields: colour"),
        ({"parts": []}, "1 to 12 parts"),
        ({"parts": [BOX | {"shape": "cone"}]}, "shape 'cone'"),
        ({"parts": [BOX | {"size": [1, 0, 1]}]}, "above zero"),
        ({"parts": [BOX | {"at": [0, float("nan"), 0]}]}, "list of 3 numbers"),
        ({"parts": [BOX | {"paint": "wood"}]}, "no colour"),
    ],
)
def test_bad_kinds_are_explained(change, cause):
    with pytest.raises(InputError, match=cause):
        parse_kind({"name": "crate", "parts": [BOX]} | change)
