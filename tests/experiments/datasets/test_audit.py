import json
import shutil

import numpy as np
import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.frame_captions import read_frame_captions
from innerspeech.envs.house.domain import House
from innerspeech.experiments.cli import main
from innerspeech.experiments.datasets.audit import Leak, Rules, audit


@pytest.fixture
def run(smoke, tmp_path):
    shutil.copytree(smoke, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def check(world, run):
    def audit_run(captions=None):
        data = Demonstrations(run / "demonstrations")
        return audit(
            data, captions or read_frame_captions(run / "captions"), Rules(("drum",), 150, domain=House(world))
        )

    return audit_run


def test_a_planted_instruction_stops_the_run(run, capsys):
    manifest = run / "demonstrations/steps/table.json"
    stored = json.loads(manifest.read_text())
    stored["texts"][-1] = "Pick up the Bongo."
    manifest.write_text(json.dumps(stored))
    assert main(["reproduce", "--preset", "smoke", "--out", str(run)]) == 2
    assert "names the drum: 'Pick up the Bongo.'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("field", "finding"), [("held", "handles"), ("target", "is aimed at"), ("landmark", "landmark")]
)
def test_a_planted_use_of_the_object_is_found(world, run, check, field, finding):
    path = run / "demonstrations/states/00001.npy"
    rows = np.load(path)
    row, thing = np.argwhere(rows["state"]["scene"]["things"]["kind"] == world.kind_index("drum"))[-1]
    (rows if field == "held" else rows["state"]["goal"])[field][row] = thing
    np.save(path, rows)
    with pytest.raises(Leak, match=f"{finding} the drum"):
        check()


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"text": "a ball near two drums"}, "151 captions name the drum"),
        ({"text": "a ball", "checksum": 1}, "not in"),
        ({"text": "a ball", "frame": 10**9}, "not in"),
    ],
)
def test_a_planted_caption_is_found(run, check, change, finding):
    captions = read_frame_captions(run / "captions")
    assert check(captions)["captions"] == 1150
    with pytest.raises(Leak, match=finding):
        check([*captions, captions[0]._replace(**change)])
