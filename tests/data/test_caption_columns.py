"""Tables, JSON and Parquet choose their columns by one rule."""

import csv
import json

import pytest

from innerspeech.data.captions import read_captions
from innerspeech.data.errors import InputError

TEXT = "a dog runs"


@pytest.fixture(params=["CSV", "JSON Lines", "Parquet"])
def read(request, tmp_path):
    def read(row, **options):
        path = tmp_path / "captions"
        if request.param == "CSV":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([row, row.values(), row.values()])
        elif request.param == "JSON Lines":
            path.write_text(f"{json.dumps(row)}\n" * 2)
        else:
            parquet = pytest.importorskip("pyarrow.parquet")
            parquet.write_table(pytest.importorskip("pyarrow").Table.from_pylist([row, row]), path)
        return read_captions(path, **options)

    return read


@pytest.mark.parametrize(
    ("row", "image", "caption"),
    [
        ({"image": "a.jpg", "label": "golden retriever", "blip_caption": TEXT}, "image", "blip_caption"),
        ({"image": "a.jpg", "caption_en": TEXT, "label": 3}, "image", "caption_en"),
        ({"image": "a.jpg", "label": "dog", "llava": TEXT}, "image", "llava"),
        ({"image": "a.jpg", "label": "狗", "描述": "一只狗在草地上"}, "image", "描述"),
        ({"image": "a.jpg", "caption_id": 4, "caption_source": "blip", "text": TEXT}, "image", "text"),
        ({"image": "a.jpg", "reference": "REF-1", "description": TEXT}, "image", "description"),
        ({"image": "a.jpg", "caption": "dog", "notes": TEXT}, "image", "caption"),
        ({"id": 7, "jpg": "a.jpg", "caption": TEXT}, "jpg", "caption"),
        ({"image_id": 7, "name": "a.jpg", "caption": TEXT}, "name", "caption"),
        ({"image": "a", "source": "https://example.org/a.jpg", "caption": TEXT}, "image", "caption"),
    ],
)
def test_values_and_names_choose_together(read, row, image, caption):
    file = read(row)
    assert (file.image_column, file.caption_columns) == (image, (caption,))
    assert [(c.image, c.text) for c in file.captions] == [(row[image], row[caption])] * 2


@pytest.mark.parametrize(
    ("row", "option", "column"),
    [
        ({"image": "a.jpg", "caption_en": TEXT, "caption_de": "ein Hund"}, "caption_column", "caption_de"),
        ({"image": "a.jpg", "label": "golden retriever", "llava": TEXT}, "caption_column", "llava"),
        ({"image": "a.jpg", "text": "dog", "notes": TEXT}, "caption_column", "text"),
        ({"image": "a.jpg", "label": "dog"}, "caption_column", "label"),
        ({"before": "a.jpg", "after": "b.jpg", "caption": TEXT}, "image_column", "after"),
        ({"image": "a", "mask": "a.png", "caption": TEXT}, "image_column", "image"),
        ({"key": "a", "Beschreibung": TEXT}, "image_column", "key"),
    ],
)
def test_doubt_is_refused_and_the_named_option_settles_it(read, row, option, column):
    with pytest.raises(InputError, match=f"--{option.replace('_', '-')}"):
        read(row)
    first = read(row, **{option: column}).captions[0]
    assert (first.image if option == "image_column" else first.text) == row[column]


def test_a_stated_column_must_exist(read):
    with pytest.raises(InputError, match="no column 'opis'"):
        read({"image": "a.jpg", "caption": TEXT}, caption_column="opis")


def test_columns_without_a_header_go_by_number(tmp_path):
    (path := tmp_path / "captions").write_text("1,a dog,in the park\n2,a cat,on a bed\n")
    file = read_captions(path, image_column="1", caption_column="3")
    assert [(c.image, c.text) for c in file.captions] == [("1", "in the park"), ("2", "on a bed")]
