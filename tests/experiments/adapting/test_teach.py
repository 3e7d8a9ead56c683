import json
from pathlib import Path

import jax
import numpy as np
import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.labels import LabelFile
from innerspeech.envs.house.domain import frames_in_view
from innerspeech.experiments.adapting.teaching import with_vocabulary
from innerspeech.experiments.datasets.collection import scenes_of
from innerspeech.experiments.house.objects import synthetic_captions
from innerspeech.experiments.house.subjects import HouseFrames
from innerspeech.experiments.words.opening import open_agent

pytestmark = pytest.mark.usefixtures("unoptimised")

UMBRELLA = Path(__file__).parents[3] / "examples/objects/umbrella.json"
SMALL = (
    "--episodes 30 --synthetic-captions 20 --captioner.updates 25 --unpaired-share 0 --agent.updates 25 "
    "--evaluation.episodes 2"
)


@pytest.mark.slow
def test_an_object_is_taught_from_typed_captions(smoke, tmp_path, cli, refusal, monkeypatch):
    command, file = ("teach", smoke, UMBRELLA, "--out", tmp_path, *SMALL.split()), tmp_path / "typed.jsonl"
    before = {path: path.stat().st_mtime_ns for path in smoke.rglob("*")}
    cli(*command, "--prepare")
    assert (tmp_path / "preview.png").exists()
    assert not any("umbrella" in text or "drum" in text for text in Demonstrations(tmp_path / "demonstrations").texts)

    frames, labels = HouseFrames(tmp_path / "demonstrations", "umbrella", tmp_path / "images"), LabelFile(file)
    labels.add("0", "a thing", frames.keep(frames.draw().item))
    assert "No caption" in refusal(*command, "--captions", file)
    (tmp_path / "leaky.jsonl").write_text(file.read_text().replace("a thing", "an umbrella by a drum"))
    assert "names the drum, which is held out too" in refusal(*command, "--captions", tmp_path / "leaky.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr("innerspeech.experiments.adapting.teaching.synthetic_captions", lambda *_: [(0, "an umbrella")])
        assert "1 captions name the umbrella, and exactly 20 should" in refusal(*command)
    for number in range(5):
        labels.add(str(number), "A splendid umbrella.", frames.keep(frames.draw().item))
    rows = cli(*command, "--captions", file, "--json")["rows"]
    assert [(row["cell"], row["object"]) for row in rows[::2]] == [
        (cell, name) for cell in ("before", "after") for name in ("umbrella", "drum", "teddy bear")
    ]
    assert (rows[-1]["novel_captions"], rows[-1]["taught_from"]) == (5, "typed")
    old, new = open_agent(smoke / "agent-bc+cm").vocabulary.words, open_agent(tmp_path / "agent").vocabulary.words
    assert new[: len(old)] == old and {"splendid", "umbrella"} <= set(new[len(old) :])
    assert before == {path: path.stat().st_mtime_ns for path in smoke.rglob("*")}
    assert "other settings: captions" in refusal(*command)

    file.write_text(file.read_text().replace('"checksum": ', '"checksum": 1'))
    assert "other demonstrations" in refusal(*command, "--captions", file)


def test_synthetic_captions_favour_near_views_and_keep_quiet_about_held_out_objects(smoke, world):
    duck, drum = (world.kinds[world.kind_index(name)] for name in ("duck", "drum"))
    folder = smoke / "demonstrations"
    rows, texts = zip(*synthetic_captions(world, duck, [drum], 40, 0, folder), strict=True)
    assert len(set(rows)) == 40 and all(duck.is_named_in(text) and not drum.is_named_in(text) for text in texts)
    frames = frames_in_view(world, np.concatenate(list(scenes_of(folder).shards())))
    shares = np.array([max((thing.share for thing in things if thing.kind == duck), default=0) for things in frames])
    assert shares[list(rows)].mean() > 1.3 * shares[shares > 0].mean()


def test_a_larger_vocabulary_keeps_every_old_weight(smoke):
    model = open_agent(smoke / "agent-bc+cm")
    grown = with_vocabulary(model, model.vocabulary.extended(["zebra"]), 0)
    assert grown.params["grounder"]["embedding"].shape[0] == len(model.vocabulary) + 1
    for old, new in zip(jax.tree.leaves(model.params), jax.tree.leaves(grown.params), strict=True):
        np.testing.assert_array_equal(new[tuple(map(slice, old.shape))], old)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "Bongo"}, "'bongo' already means something"),
        ({"name": "toy drum"}, "already means something"),
        ({"synonyms": ["floor"]}, "already means something"),
        ({"parts": [{"shape": "box", "at": [0, 0, 25], "size": [50, 50, 50]}]}, "longest side is 50.00 m"),
        ({"parts": [{"shape": "box", "at": [0, 0, -1], "size": [0.5, 0.5, 0.5]}]}, "under the floor"),
        ({"parts": [{"shape": "cone", "at": [0, 0, 0], "size": [1, 1, 1]}]}, "shape 'cone'"),
        ({"colour": "red"}, "unknown fields: colour"),
    ],
)
def test_a_bad_object_is_explained(smoke, tmp_path, refusal, changes, cause):
    (tmp_path / "thing.json").write_text(json.dumps(json.loads(UMBRELLA.read_text()) | changes), "utf-16")
    message = refusal("teach", smoke, tmp_path / "thing.json", "--out", tmp_path / "out")
    assert "thing.json" in message and cause in message
    assert not (tmp_path / "out").exists()
