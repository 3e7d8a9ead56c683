"""Parquet, a text file beside each image, and plain rows."""

import pytest
from PIL import Image

from innerspeech.data.captions import Caption, Fault, read_captions
from innerspeech.data.captions.rows import read_rows
from innerspeech.data.errors import InputError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "captions"


def write_parquet(path, *rows):
    pytest.importorskip("pyarrow.parquet").write_table(pytest.importorskip("pyarrow").Table.from_pylist(rows), path)
    return path


def test_hugging_face_images_go_by_their_path(path):
    write_parquet(path, {"image": {"bytes": b"\xff", "path": "a.jpg"}, "caption": ["a dog", "a pup"], "split": "test"})
    assert read_captions(path).captions == tuple(Caption("a.jpg", t, 1, split="test") for t in ("a dog", "a pup"))


@pytest.mark.parametrize("image", [{"bytes": b"\xff", "path": None}, b"\xff"])
def test_embedded_images_need_a_name(path, image):
    with pytest.raises(InputError, match=r"embedded .* Save them in a folder"):
        read_captions(write_parquet(path, {"image": image, "id": 1, "text": "a dog"}))
    assert read_captions(path, image_column="id").images == ["1"]
    write_parquet(path, {"image": image, "file_name": "a.jpg", "text": "a dog"})
    assert read_captions(path).images == ["a.jpg"]


def test_a_cut_parquet_file_is_refused(path):
    path.write_bytes(write_parquet(path, {"image": "a.jpg", "text": "a dog"}).read_bytes()[:-20])
    with pytest.raises(InputError, match="Parquet file is damaged"):
        read_captions(path)


def test_a_text_file_beside_each_image(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.1.png", "b.png", "c.png", "more/d.png"):
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    texts = {"a.1.txt": "a dog, running\r\n\r\na pup\n", "b.png.TXT": "un café", "more/d.txt": "", "e.txt": "a cow"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, "utf-8")
    file = read_captions(tmp_path)
    expected = [("a.1.png", "a dog, running"), ("a.1.png", "a pup"), ("b.png", "un café")]
    assert [(caption.image, caption.text) for caption in file.captions] == expected
    assert [p.fault for p in file.problems] == [Fault.UNCAPTIONED_IMAGE, Fault.EMPTY_CAPTION, Fault.MISSING_IMAGE]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('who,said\nAnn,"a, b"\n\nBo,c\n', (2, 4)),
        ("who\tsaid\nAnn\ta, b\nBo\tc", (2, 3)),
        ('{"who": "Ann", "said": "a, b"}\n{"who": "Bo", "said": "c"}', (1, 2)),
        ('[\n{"who": "Ann",\n"said": "a, b"},\n{"who": "Bo", "said": "c"}]', (2, 4)),
    ],
)
def test_rows_come_with_their_lines(path, content, lines):
    path.write_text(content)
    assert read_rows(path) == [(lines[0], {"who": "Ann", "said": "a, b"}), (lines[1], {"who": "Bo", "said": "c"})]


def test_parquet_rows_come_with_their_numbers(path):
    assert read_rows(write_parquet(path, {"n": 5}, {"n": 6})) == [(1, {"n": 5}), (2, {"n": 6})]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n1,2,3", ":3: the row has 3 cells"),
        ('a,b\n1,"2', ":2: a quote"),
        ("a,a\n1,2", ":1: expected"),
        ("some prose", ":1: expected"),
        ('{"a": 1}\n{"a": ', ":2: invalid JSON"),
        ('[{"a": 1}, 2]', "expected an object"),
    ],
)
def test_one_malformed_row_refuses_the_rows(path, content, cause):
    path.write_text(content)
    with pytest.raises(InputError, match=cause):
        read_rows(path)
