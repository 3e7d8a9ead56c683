import pytest

from innerspeech.data.errors import InputError
from innerspeech.data.files import decode
from innerspeech.data.phrases import is_named, near_matches
from innerspeech.data.vocabulary import UNKNOWN, Vocabulary, join_characters, token_length
from innerspeech.legacy.words import RetiredVocabulary


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("knife", "put the knives away"),
        ("boxes", "the box"),
        ("mouse", "two mice"),
        ("cactus", "water the cacti"),
        ("cube", "GreenCubeOnPlate"),
        ("cube", "lift green_cube2"),
        ("teddy bear", "lift the teddybears"),
        ("teddybear", "a Teddy-Bear"),
        ("杯子", "请把绿色杯子拿起来"),
        ("コップ", "赤いコップを取って"),
        ("แก้ว", "หยิบแก้วสีแดง"),
    ],
)
def test_every_form_of_a_word_names_it(name, text):
    assert is_named(name, text)


@pytest.mark.parametrize(
    ("name", "text", "near"),
    [
        ("cube", "put greencubeonplate", ["greencubeonplate"]),
        ("knife", "the steakknives", ["steakknives"]),
        ("piñata", "a pinata", ["pinata"]),
        ("banana", "a bananna", ["bananna"]),
        ("чашка", "возьми чашку", ["чашку"]),
        ("key", "the keyboard", ["keyboard"]),
        ("ring", "bring the string", []),
        ("plate", "place it", []),
        ("ball", "take all", []),
    ],
)
def test_other_words_are_near_it_or_not(name, text, near):
    assert not is_named(name, text) and near_matches(name, text) == near


def test_instructions_that_differ_get_different_tokens():
    texts = [
        "turn -90",
        "turn +90",
        "turn 90",
        "turn 9.0",
        "turn 9 0",
        "go -x",
        "go x",
        "go ←",
        "go →",
        "x < 5",
        "x > 5",
    ]
    texts += ["请拿杯子", "请拿勺子"]
    tokens = Vocabulary.from_texts(texts).encode(texts, token_length(texts))
    assert len(set(map(bytes, tokens))) == len(texts) and UNKNOWN not in tokens


def test_punctuation_and_case_make_no_tokens():
    assert " ".join(Vocabulary.from_texts([]).split('"Lift the T-shirt, please!"')) == "lift the t shirt please"


def test_a_retired_model_reads_as_it_was_trained_to():
    assert RetiredVocabulary.from_texts(["turn -90"]).unknown_words("turn +90 ←") == []


def test_unspaced_text_shares_its_words_with_captions_and_is_said_as_written():
    vocabulary = Vocabulary.from_texts(["绿色 杯子"]).extended(["请拿杯子"])
    assert vocabulary.split("请拿杯子") == ["请", "拿", "杯子"]
    assert join_characters("红 色 or 绿色 杯子") == "红色 or 绿色 杯子"


def test_no_text_is_cut():
    assert token_length(["a " * 63]) == 64
    with pytest.raises(InputError, match="64 words"):
        token_length(["a", "a " * 64])
    with pytest.raises(InputError, match="3 words"):
        Vocabulary.from_texts([]).encode(["a b c"], 3)


@pytest.mark.parametrize(("utf8", "others"), [(40, 1), (1, 40)])
def test_lines_in_two_encodings_are_refused_by_number(tmp_path, utf8, others):
    line = "una piñata pequeña\n"
    with pytest.raises(InputError, match=f":{utf8 + 1}: this line is not UTF-8"):
        decode(line.encode() * utf8 + line.encode("cp1252") * others, tmp_path)
