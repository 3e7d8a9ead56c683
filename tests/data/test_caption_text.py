"""Encodings, and scripts that put no spaces between words."""

import pytest

from innerspeech.data.captions import read_captions
from innerspeech.data.errors import InputError
from innerspeech.data.files import read_text
from innerspeech.data.vocabulary import Vocabulary, lacks_spaces, space_characters, split_words

CODE_PAGES = {
    "cp1250": "Żółty pies biegnie po łące",
    "cp1251": "красный барабан на полу",
    "cp1252": "a piñata",
    "cp1254": "Çimenlerde koşan sarı bir köpek",
    "mac-roman": "Ein Mädchen läuft über die Straße",
    "gb18030": "红色的鼓在草地上",
}


@pytest.mark.parametrize(("encoding", "text"), CODE_PAGES.items())
def test_a_code_page_is_detected_and_reported(tmp_path, caplog, encoding, text):
    (path := tmp_path / "captions").write_text(f"image;caption\na.jpg;{text}\n", encoding)
    file = read_captions(path)
    assert (file.captions[0].text, file.encoding) == (text, encoding)
    assert f"read as {encoding}, a guess" in caplog.text
    assert text in read_text(path)


def test_a_late_accent_is_utf8(tmp_path, caplog):
    (path := tmp_path / "text").write_text("a dog " * 50_000 + "café", "utf-8")
    assert read_text(path).endswith("café") and not caplog.text


def test_a_stated_encoding_is_obeyed(tmp_path):
    (path := tmp_path / "captions").write_text("a.jpg,un café", "cp850")
    assert read_captions(path, encoding="cp850").captions[0].text == "un café"
    for encoding, cause in (("utf-8", "is not utf-8 text"), ("ansi-ish", "no encoding"), ("hex", "no encoding")):
        with pytest.raises(InputError, match=cause):
            read_captions(path, encoding=encoding)


@pytest.mark.parametrize(
    ("text", "unspaced"),
    [
        ("红色的狗在草地上。", True),
        ("犬が、走っている", True),
        ("สุนัขวิ่งบนหญ้า ในสวนสาธารณะ", True),
        ("红色 的 狗 在 草地 上", False),
        ("สุนัข วิ่ง บน หญ้า", False),
        ("a sign that says 東京", False),
        ("풀밭을 달리는 개", False),
    ],
)
def test_unspaced_text_is_told_from_segmented_text(text, unspaced):
    assert lacks_spaces([text]) == unspaced


def test_characters_keep_their_marks_and_other_words_stay_whole():
    assert split_words(space_characters("2只dog在跑。วิ่ง")) == ["2", "只", "dog", "在", "跑", "วิ่", "ง"]


def test_a_vocabulary_of_segmented_words_keeps_them_whole():
    vocabulary = Vocabulary.from_texts(["红色 的 狗"])
    assert vocabulary.decode(vocabulary.encode(["红色 狗"], 4)[0]) == "红色 狗"
