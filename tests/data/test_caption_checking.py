import pytest
from PIL import Image

from innerspeech.data.captions import Fault, check_captions, read_captions
from innerspeech.data.errors import InputError
from innerspeech.data.labels import LabelFile
from innerspeech.data.shards import file_digest
from innerspeech.experiments.browser.subjects import OwnImages


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "images"
    (folder / "frames").mkdir(parents=True)
    for name in ("a.png", "frames/b.png", "cafe\u0301.png", "../secret.png"):
        Image.new("RGB", (4, 4)).save(folder / name)
    return folder


def check(folder, *names):
    path = folder.parent / "captions.csv"
    path.write_text("image,caption\n" + "".join(f"{name},a dog\n" for name in names), encoding="utf-8")
    return check_captions(read_captions(path), folder)


def test_every_caption_of_a_bad_image_is_reported(folder):
    (folder / "torn.png").write_bytes((folder / "a.png").read_bytes()[:45])
    (folder / "huge.pgm").write_bytes(b"P5 11000 11000 255 ")
    (folder / "loop.png").symlink_to("loop.png")
    checked = check(folder, "gone.png", "a.png", "torn.png", "huge.pgm", "gone.png", "loop.png", "x" * 300)
    assert [(caption.image, caption.line) for caption in checked.captions] == [("a.png", 3)]
    assert [(problem.fault, problem.line) for problem in checked.problems] == [
        (Fault.MISSING_IMAGE, 2),
        (Fault.CORRUPT_IMAGE, 4),
        (Fault.OVERSIZED_IMAGE, 5),
        *[(Fault.MISSING_IMAGE, line) for line in (6, 7, 8)],
    ]


def test_names_that_lead_outside_are_not_opened(folder, monkeypatch):
    (folder / "link.png").symlink_to(folder.parent / "secret.png")
    (folder / "up").symlink_to(folder.parent)
    opened = []
    monkeypatch.setattr(Image, "open", opened.append)
    names = ["../secret.png", "frames\\..\\..\\secret.png", folder.parent / "secret.png", "link.png"]
    checked = check(folder, *names, "up/secret.png", "C:\\photos\\a.png", "LINK.png")
    assert [problem.fault for problem in checked.problems] == [Fault.OUTSIDE_FOLDER] * 6 + [Fault.MISSING_IMAGE]
    assert opened == []


@pytest.mark.parametrize("name", ["frames\\b.png", "./frames/b.png", "b.png", "B.PNG", "b", "images/frames/b.png"])
def test_other_spellings_give_the_name_on_disk(folder, name):
    assert check(folder, name).images == ["frames/b.png"]


def test_absolute_and_accented_names_are_found(folder):
    assert check(folder, folder / "a.png", "a.png").images == ["a.png"]
    assert (folder / check(folder, "café.png").images[0]).is_file()


def test_a_doubtful_match_is_missing(folder):
    assert check(folder, "train/a.png", "test/a.png").images == []
    assert [problem.image for problem in check(folder, "a.png", "test/a.png").problems] == ["test/a.png"]
    Image.new("RGB", (4, 4)).save(folder / "a.jpg")
    assert check(folder, "a").images == []


def test_the_folder_must_exist(folder):
    with pytest.raises(InputError, match="not a folder"):
        check(folder / "absent", "a.png")


def test_a_labelled_photo_keeps_its_captions_under_any_name(tmp_path):
    labels = LabelFile(tmp_path / "captions.jsonl")
    for color in ("red", "green", "blue", "white"):
        Image.new("RGB", (4, 4), color).save(path := tmp_path / f"{color}.png")
        labels.add(color, color, {"image": path.name, "digest": file_digest(path)})
    for old, new in (("red", "spare"), ("green", "red"), ("spare", "green"), ("blue", "sky")):
        (tmp_path / f"{old}.png").rename(tmp_path / f"{new}.png")
    Image.new("RGB", (4, 4), "black").save(tmp_path / "white.png")
    file = check_captions(read_captions(labels.path), tmp_path)
    assert {c.text: c.image for c in file.captions} == {"red": "green.png", "green": "red.png", "blue": "sky.png"}
    assert [(problem.fault, problem.line) for problem in file.problems] == [(Fault.MISSING_IMAGE, 4)]
    (photos := OwnImages(tmp_path)).resume(labels)
    assert (photos.left(), photos.draw().item) == (1, "white.png")
