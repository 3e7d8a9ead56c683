import pytest
from PIL import Image

from innerspeech.data.captions import Fault, check_captions, read_captions
from innerspeech.data.errors import InputError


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
