import numpy as np
import pytest
from PIL import Image

from innerspeech.data.images import OversizedImage, UnreadableImage, list_images, load_image

RED, WHITE, GREY = (200, 30, 30), (255, 255, 255), (100, 100, 100)


def filled(value, dtype):
    return Image.fromarray(np.full((8, 8), value, dtype))


def new(mode, colour):
    return Image.new(mode, (8, 8), colour)


CASES = {
    "rgb.jpg": (new("RGB", RED), {}, RED),
    "rgb.webp": (new("RGB", RED), {"lossless": True}, RED),
    "palette.gif": (new("P", RED), {}, RED),
    "cmyk.jpg": (new("CMYK", (55, 225, 225, 0)), {}, RED),
    "grey.png": (new("L", 100), {}, GREY),
    "bilevel.bmp": (new("1", 1), {}, WHITE),
    "lab.tiff": (new("LAB", (255, 128, 128)), {}, WHITE),
    "clear.png": (new("RGBA", (*RED, 0)), {}, WHITE),
    "veiled.png": (new("LA", (0, 155)), {}, GREY),
    "keyed.png": (new("P", RED), {"transparency": 0}, WHITE),
    "sixteen.png": (filled(100 * 257, np.uint16), {}, GREY),
    "sixteen-dark.png": (filled(200, np.uint16), {}, (1, 1, 1)),
    "sixteen.pgm": (filled(100 * 257, np.uint16), {}, GREY),
    "big-endian.tiff": (filled(100 * 257, ">u2"), {}, GREY),
    "integers.tiff": (filled(100, np.int32), {}, GREY),
    "floats.tiff": (filled(100 / 255, np.float32), {}, GREY),
    "bad-exif.jpg": (new("RGB", RED), {"exif": b"Exif\0\0nonsense"}, RED),
}


@pytest.mark.parametrize("name", CASES)
def test_every_mode_gives_its_colour(tmp_path, name):
    image, options, colour = CASES[name]
    image.save(tmp_path / name, **options)
    pixels = load_image(tmp_path / name, width=6, height=4)
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels, np.full((4, 6, 3), colour), atol=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_exif_rotation_is_applied(tmp_path, suffix):
    stored = np.zeros((64, 128), np.uint8)
    stored[:, :64] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to view, which takes the left half to the top.
    Image.fromarray(stored).save(path := tmp_path / f"turned.{suffix}", exif=exif)
    pixels = load_image(path, 4, 8)
    assert pixels[:3].min() > 240 and pixels[5:].max() < 15


def test_bad_files_are_named(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(torn := tmp_path / "torn.jpg")
    torn.write_bytes(torn.read_bytes()[:-500])
    (tmp_path / "page.jpg").write_text("<html>")
    for name, cause in [
        ("torn", "cannot be decoded"),
        ("page", "is not an image"),
        ("gone", "does not exist"),
    ]:
        with pytest.raises(UnreadableImage, match=f"{name}.jpg {cause}"):
            load_image(tmp_path / f"{name}.jpg", 1, 1)


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (path := tmp_path / "huge.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(OversizedImage, match="120,000,000 pixels"):
        load_image(path, 4, 4)


def test_listing_finds_images_only(tmp_path):
    folder = tmp_path / "images"
    for name in ("b.JPG", "a/c.png", "notes.txt", "._b.JPG", ".cache/d.png", "../outside.png"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    assert list_images(folder) == [folder / "a/c.png", folder / "b.JPG"]


def test_pictures_that_are_skipped_are_named_with_a_way_on(tmp_path, caplog):
    folder = tmp_path / "images"
    (tmp_path / "elsewhere").mkdir()
    folder.mkdir()
    (folder / "album").symlink_to(tmp_path / "elsewhere")
    for name in ("a.HEIC", "b.HEIC", "c.nef", "d.jpg", "notes.txt"):
        (folder / name).touch()
    assert list_images(folder) == [folder / "d.jpg"]
    heic, link, raw = sorted(caplog.messages)
    assert "a.HEIC and 1 more" in heic and "mogrify -format jpg *.HEIC" in heic
    assert "Skipped album in" in link and "Skipped c.nef in" in raw
    with pytest.raises(UnreadableImage, match="Convert such files to JPEG"):
        load_image(folder / "a.HEIC", 1, 1)
