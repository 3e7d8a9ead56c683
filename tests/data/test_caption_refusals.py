"""A file that cannot be read gets one short message, which names the file and the cause."""

import os

import pytest

from innerspeech.data.captions import read_captions
from innerspeech.data.errors import InputError

REFUSED = [
    ("", "is empty"),
    ("\ufeff \r\n", "is empty"),
    (",,\n,,\n", "is empty"),
    ("image,caption\n", "holds no captions"),
    ("[]", "holds no captions"),
    ("image,caption\na.jpg,\n", ":2: .* holds no word"),
    ("Dear Ann,\nhere are the files\n", "no column of images .* --image-column"),
    ("a.jpg,1\nb.jpg,2\n", "no column of captions"),
    ("image,caption,Caption\na.jpg,a dog,a pup\n", "'caption' and 'Caption' could each"),
    ("image,text,description\na.jpg,a dog,a pup\n", "'text' and 'description' could each"),
    ("image,photo,caption\na.jpg,b.jpg,a dog\n", "'image' and 'photo' could each"),
    ("a.jpg,a dog,in the park\n", "'2' and '3' could each .* --caption-column"),
    ("a.jpg,b.jpg,a dog\n", "'1' and '2' could each .* --image-column"),
    ('{"image": "a.jpg", "caption": "a dog", "caption": "a cat"}', "could each hold the caption"),
    ('{"images": [\n{"id": 1,', ":2: invalid JSON .* ends too soon"),
    ("{'image': 'a.jpg'}", "invalid JSON"),
    ('{"cats": 3}', "among the keys .'cats'"),
    ('{"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}], "annotations": []}', "the id 1"),
    ('{"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": []}]}', "no column of captions"),
    ('{"train": [{"image": "a", "text": "b"}], "test": [{"image": "c", "text": "d"}]}', "keys .'train', 'test'"),
    ('{"a":' * 100_000, "nested too deeply"),
    ("a.jpg," + "x" * 1_000_000, "5,000 characters"),
    ("a.jpg,a dog".encode("utf-16")[:-1], "damaged, or is not utf-16"),
    (b"PK\x03\x04\x14\0", "application/zip.* Save it as CSV"),
    (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", "binary data"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_the_message_names_the_cause(tmp_path, content, cause):
    path = tmp_path / "captions"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=cause) as caught:
        read_captions(path)
    message = str(caught.value)
    assert message.startswith(str(path))
    assert "\n" not in message and len(message) < len(str(path)) + 300


def test_paths_that_are_no_caption_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_captions(tmp_path / "absent")
    with pytest.raises(InputError, match="is a folder"):
        read_captions(tmp_path)
    (huge := tmp_path / "huge").touch()
    os.truncate(huge, 513 * 2**20)
    with pytest.raises(InputError, match="512 MiB"):
        read_captions(huge)
