import json
import subprocess
import sys
from pathlib import Path

import pytest
import tyro
from PIL import Image

from innerspeech.data.errors import InputError
from innerspeech.experiments.commands.captioner import Caption, DrawCaptioner
from innerspeech.experiments.commands.user_data import DataCheck, Score


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (4, 4)).save("a.png")
    missing = "gone.png,w x y z\n" * 7
    (tmp_path / "c.csv").write_text(f"image,caption\na.png,a b c d\na.png,a b c d\na.png,\n{missing}")
    rows = [{"image_id": "a.png", "caption": "A b c d."}, {"image_id": "gone.png", "caption": ""}]
    (tmp_path / "p.json").write_text(json.dumps(rows))


def run(command, arguments, capsys):
    tyro.cli(command, args=arguments.split()).run()
    return capsys.readouterr()


def test_check_prints_one_json_value_with_every_problem(capsys):
    out, err = run(DataCheck, "c.csv --images . --json", capsys)
    report = json.loads(out)
    assert (report["images"], report["captions"]) == (1, 2)
    assert report["problem_counts"] == {
        "empty_caption": {"entries": 1, "images": 1},
        "missing_image": {"entries": 7, "images": 1},
    }
    assert [(p["file"], p["line"]) for p in report["problems"]] == [("c.csv", n) for n in range(4, 12)]
    assert "c.csv:5: 'gone.png' is not in the image folder" in err


def test_check_keeps_its_summary_short(capsys):
    out, err = run(DataCheck, "c.csv --images .", capsys)
    assert out == "c.csv (CSV): 1 usable image and 2 captions, 8 problems.\n"
    assert err.count("gone.png") == 5 and "and 2 more" in err


def test_score_counts_an_empty_prediction_against_the_model(capsys):
    out, err = run(Score, "--references c.csv --predictions p.json --json", capsys)
    report = json.loads(out)
    # One exact match and one 0. All n-grams are right, in 4 words against 8: a brevity penalty of 1/e.
    assert (report["cider_d"], report["bleu_4"], report["images"]) == pytest.approx((5, 0.36787944, 2))
    assert "p.json:1: the prediction for 'gone.png' holds no word" in err
    assert "CIDEr-D  5.0000" in run(Score, "--references c.csv --predictions p.json", capsys).out


def test_check_takes_and_tells_the_encoding_and_columns(capsys):
    Path("c.csv").write_text("plik;opis;uwagi\na.png;żółty pies;bez uwag\n", "cp1250")
    out, err = run(DataCheck, "c.csv --images . --encoding cp1250 --caption-column Opis --json", capsys)
    used = {"encoding": "cp1250", "image_column": "plik", "caption_columns": ["opis"]}
    assert used.items() <= json.loads(out).items()
    assert err == "c.csv: images from 'plik', captions from 'opis', encoding cp1250.\n"


def test_score_uses_a_stated_column_in_the_file_that_has_it(capsys):
    Path("c.csv").write_text("image,human,model\na.png,a b c d,e f g h\n")
    stated = "--references c.csv --caption-column human --json --predictions"
    assert json.loads(run(Score, f"{stated} p.json", capsys).out)["bleu_1"] == pytest.approx(1)
    report = json.loads(run(Score, f"{stated} c.csv --prediction-column model", capsys).out)
    assert report["bleu_1"] == pytest.approx(0)
    with pytest.raises(InputError, match="no column 'robot'"):
        run(Score, f"{stated} p.json --prediction-column robot", capsys)


def test_unspaced_captions_are_scored_by_character(capsys):
    Path("c.csv").write_text("image,caption\na.png,红色的狗。\n", "utf-8")
    Path("p.json").write_text(json.dumps({"a.png": "红 色 的 猫"}))
    out, err = run(Score, "--references c.csv --predictions p.json --json", capsys)
    assert json.loads(out)["bleu_1"] == pytest.approx(3 / 4)
    assert "each character counts" in err
    assert json.loads(run(DataCheck, "c.csv --images . --json", capsys).out)["by_character"]


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (Caption, "model a.png --ids p.json --out model/../p.json"),
        (Caption, "model a.png --out a.png"),
        (Caption, "model . --out a.png"),
        (Caption, "model a.png --out model/captioner.json"),
        (Caption, "model a.png --out model/weights.safetensors"),
        (DrawCaptioner, "model --out link.png"),
    ],
)
def test_an_input_is_not_overwritten(command, arguments, capsys):
    Path("model").mkdir()
    for name in ("captioner.json", "weights.safetensors"):
        Path("model", name).touch()
    Path("link.png").symlink_to("model/weights.safetensors")
    with pytest.raises(InputError, match="--out would overwrite"):
        run(command, arguments, capsys)


def test_importing_the_commands_loads_nothing_heavy():
    """NumPy comes with Gymnasium, with which the house registers its ids."""
    code = f"import sys, {Score.__module__}; print(sorted({{'jax', 'scipy', 'PIL'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
