import json
import subprocess
import sys

import pytest
import tyro
from PIL import Image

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


def test_importing_the_commands_loads_nothing_heavy():
    code = f"import sys, {Score.__module__}; print(sorted({{'jax', 'numpy', 'PIL'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
