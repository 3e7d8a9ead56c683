import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from innerspeech.data.captions import read_captions
from innerspeech.experiments.adapting.own_images import Corpus, _fingerprint, arrange
from innerspeech.experiments.cli import main
from innerspeech.experiments.config.schema import OwnImagesConfig
from innerspeech.experiments.reports.gallery import imagine
from innerspeech.experiments.training.models import TrainedCaptioner

pytestmark = pytest.mark.usefixtures("unoptimised")

COLORS = {"red": (220, 20, 20), "green": (20, 220, 20), "blue": (20, 20, 220)}
SMALL = (
    "--width 16 --height 8 --captioner.batch 16 --captioner.unpaired-batch 8 --captioner.optimizer.updates 200 "
    "--captioner.network.vision-width 32 --captioner.network.decoder-width 16 --captioner.image-model.width 16 "
    "--captioner.image-model.codes 16 --captioner.image-model.layers 1 --captioner.image-model.autoencoder-updates 200 "
    "--captioner.optimizer.learning-rate 0.01 --captioner.unpaired-share 1 --captioner.validations 2"
)


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng, lines = tmp_path_factory.mktemp("own"), np.random.default_rng(0), ["image;caption"]
    (folder / "images").mkdir()
    for index, (name, color) in enumerate(list(COLORS.items()) * 30):
        pixels = rng.integers(-20, 20, (20 + index, 30, 3)) + color
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"images/{index}.png")
        lines += [f"{index}.png;A wall painted {name}."] * 2
    (folder / "images/broken.png").write_text("no picture")
    (folder / "captions.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module")
def generative(data):
    command = ("captioner", "train", data / "captions.csv", "--images", data / "images", "--out", data / "model")
    assert run(*command, "--captioner.method", "generative", "--labelled-share", 0.5, *SMALL.split()) == 0
    return data / "model"


def test_a_generative_captioner_learns_to_describe_and_to_draw(generative, tmp_path):
    scores = json.loads((generative / "quality.json").read_text())
    assert scores["images"] == {"files": 90, "labelled": 36, "validation": 9, "test": 9}
    assert scores["bleu_4"] == pytest.approx(1)
    assert scores["cider_d"] > scores["best_constant"]["cider_d"]
    images = imagine(TrainedCaptioner.load(generative), [f"a wall painted {name}" for name in COLORS] * 10, seed=0)
    assert (images.mean(axis=(1, 2)).argmax(axis=1) == [0, 1, 2] * 10).mean() >= 0.9
    assert run("captioner", "draw", generative, "--text", "a wall painted red", "--out", tmp_path / "a.png") == 0
    assert (tmp_path / "a.png").exists()


def test_captions_of_new_images_score_against_the_caption_file(generative, data, tmp_path, capsys):
    assert run("caption", generative, data / "images", "--out", tmp_path / "results.json", "--json") == 0
    described = json.loads(capsys.readouterr().out)
    assert described["captions"]["1.png"] == "a wall painted green"
    assert len(described["problems"]) == 1 and "broken.png" in described["problems"][0]
    assert (
        run("score", "--references", data / "captions.csv", "--predictions", tmp_path / "results.json", "--json") == 0
    )
    assert json.loads(capsys.readouterr().out)["bleu_4"] == pytest.approx(1)


def test_an_unlabelled_folder_does_not_bring_test_images_back_as_new_ones(data):
    files = sorted((data / "images").iterdir())
    corpus = arrange(read_captions(data / "captions.csv"), None, data / "images", files, OwnImagesConfig())
    assert len(corpus.files) == len(files)
    assert sorted([*corpus.labelled, *corpus.validation, *corpus.test]) == list(range(90))


def test_stated_test_images_are_never_trained_on(data, tmp_path):
    rows = [f"{n}.png,a wall,{'test' if n < 5 else 'train'}" for n in range(25)]
    (tmp_path / "c.csv").write_text("\n".join(["image,caption,split", *rows]))
    captions, folder = read_captions(tmp_path / "c.csv"), data / "images"
    stated = [(folder / f"{n}.png").resolve() for n in range(5)]
    corpus = arrange(captions, None, folder, stated, OwnImagesConfig())
    assert [corpus.files[row] for row in corpus.test] == stated
    assert (len(corpus.labelled), len(corpus.validation)) == (18, 2)
    other = replace(captions, captions=(replace(captions.captions[0], image="80.png"),))
    assert set(stated).isdisjoint(arrange(captions, other, folder, stated, OwnImagesConfig()).files)


def test_unspaced_captions_are_learnt_by_character(data, tmp_path):
    (tmp_path / "c.csv").write_text("".join(f"{n}.png,红色的墙\n" for n in range(3)), "utf-8")
    corpus = arrange(read_captions(tmp_path / "c.csv"), None, data / "images", [], OwnImagesConfig(), by_character=True)
    assert [*corpus.labelled.values(), *corpus.test.values()] == [["红 色 的 墙"]] * 2


def test_an_image_edited_in_place_changes_the_stage(tmp_path):
    def fingerprint(color):
        Image.new("RGB", (4, 4), color).save(tmp_path / "a.bmp")
        return _fingerprint(Corpus([tmp_path / "a.bmp"], {}, {}, {}))

    red, blue = fingerprint("red"), fingerprint("blue")
    assert [key for key in red if red[key] != blue[key]] == ["image_content"]


def test_bad_requests_are_explained(generative, data, tmp_path, capsys):
    train = ("captioner", "train", data / "captions.csv", "--out", generative, "--images")
    for arguments, cause in (
        ((*train, tmp_path), "no usable caption"),
        ((*train, data / "images", "--test", data / "captions.csv"), "a test image must be unseen"),
        ((*train, data / "images"), "labelled_share was 0.5 and is now 1.0"),
        ((*train, data / "images", "--min-word-count", 999), "vocabulary would be empty"),
        ((*train, data / "images", "--caption-column", "opis"), "no column 'opis'"),
        (("caption", generative, data / "images/broken.png"), "not an image"),
        (("captioner", "draw", generative, "--text", "a zebra"), "does not know the word 'zebra'"),
    ):
        assert run(*arguments) == 2
        assert cause in capsys.readouterr().err
