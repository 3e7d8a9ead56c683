"""What the standard library writes, the readers read back; anything else is read or refused."""

import csv
import io
import json
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from innerspeech.data.captions import read_captions
from innerspeech.data.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)

names = st.builds("{}.{}".format, st.text("ab1_é鼓", min_size=1, max_size=5), st.sampled_from(["jpg", "PNG"]))
noise = st.text("ab1 ,;|\t\n\"'#{}[]\\éж鼓🥁\u0301\u2028", max_size=12)
pairs = st.lists(st.tuples(names, st.builds("{}dog{}".format, noise, noise)), min_size=1, max_size=5)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
keys = st.sampled_from(["images", "annotations", "sentences", "image", "image_id", "id", "caption", "raw"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.floats() | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)
pieces = st.sampled_from([*',;\t\n"{}[]: \0', "a.jpg", "#0", "a dog", "image", "caption", "sep=", "1", "\xe9"])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "captions"


def assert_reads_back(path, content, written):
    path.write_bytes(content)
    file = read_captions(path)
    expected = [(image, " ".join(unicodedata.normalize("NFC", text).split())) for image, text in written]
    assert [(caption.image, caption.text) for caption in file.captions] == expected
    assert file.problems == ()


@seeded
@given(pairs, st.sampled_from(",;|\t"), encodings, st.booleans(), st.booleans(), st.booleans())
def test_tables_read_back(path, written, delimiter, encoding, header, swapped, quote_all):
    rows = [("Image", "Caption")] * header + written
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(r[::-1] if swapped else r for r in rows)
    assert_reads_back(path, text.getvalue().encode(encoding), written)


@seeded
@given(pairs, encodings, st.booleans(), st.sampled_from([None, 0, 2]))
def test_json_reads_back(path, written, encoding, escaped, indent):
    rows = [{"image": image, "caption": text} for image, text in written]
    lines = "\n".join(json.dumps(row, ensure_ascii=escaped) for row in rows)
    coco = {
        "images": [{"id": n, "file_name": image} for n, (image, _) in enumerate(written)],
        "annotations": [{"image_id": n, "caption": text} for n, (_, text) in enumerate(written)],
    }
    for text in (lines, json.dumps(coco, ensure_ascii=escaped, indent=indent)):
        assert_reads_back(path, text.encode(encoding), written)


@settings(seeded, max_examples=300)
@given(
    st.binary(max_size=30)
    | st.lists(pieces, max_size=20).map(lambda parts: "".join(parts).encode())
    | json_values.map(lambda value: json.dumps(value).encode())
)
def test_any_file_is_read_or_refused(path, content):
    path.write_bytes(content)
    with suppress(InputError):
        captions = read_captions(path).captions
        assert captions and all(caption.image and caption.text and caption.line > 0 for caption in captions)
