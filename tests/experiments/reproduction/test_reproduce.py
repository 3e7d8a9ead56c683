import json
import re
import shutil
import signal
import subprocess
import sys
import time

import filelock
import pytest
from PIL import Image

from innerspeech.experiments.cli import main
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.words.opening import open_agent

ROW_FIELDS = {
    "study",
    "preset",
    "condition",
    "captioner",
    "held_out",
    "novel_captions",
    "seed",
    "eval_seed",
    "params_sha256",
    "task",
    "object",
    "episodes",
    "reward",
    "normalized",
}


def results(folder):
    return json.loads((folder / "results.json").read_text())


def contents(folder):
    """Every stored array and curve."""
    kinds = (".npy", ".npyz", ".safetensors", ".jsonl")
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.suffix in kinds}


def reproduce(folder, *options):
    return main(["reproduce", "--preset", "smoke", "--out", str(folder), *options])


def test_results_have_a_row_for_each_agent_task_and_object(smoke):
    stored = results(smoke)
    assert stored["format"] == 4
    assert [(row["condition"], row["object"], row["task"]) for row in stored["rows"]] == [
        (condition, name, task)
        for condition in ("bc", "bc+cm")
        for name in ("drum", "teddy bear")
        for task in ("lift", "ask_color")
    ]
    assert all(set(row) >= ROW_FIELDS for row in stored["rows"])
    assert stored["audit"]["held_out"]["drum"]["captions"] == 150
    assert stored["audit"]["held_out"]["drum"]["share_of_frames_in_view"] > 0.05
    assert {"config", "commit", "versions", "hardware", "command"} <= set(stored)


def test_the_conditions_differ_only_in_their_losses(smoke):
    plain, speaking = (open_agent(smoke / f"agent-{name}") for name in ("bc", "bc+cm"))
    assert (plain.network, plain.vocabulary) == (speaking.network, speaking.vocabulary)
    plain, speaking = (read_curves(smoke / f"agent-{name}")[-1] for name in ("bc", "bc+cm"))
    assert plain["step"] == speaking["step"]
    assert set(speaking) - set(plain) == {"caption", "caption_matching", "mention"}
    assert "unpaired" in read_curves(smoke / "captioner")[-1]


def test_the_report_needs_no_other_file(smoke):
    page = (smoke / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^";,]*)', page)
    assert set(sources) == {"data:", "data:image/png", "data:image/gif"}
    assert "synthetic" in page


def test_a_changed_setting_is_named_and_nothing_is_touched(smoke, capsys):
    before = {path: path.stat().st_mtime_ns for path in smoke.rglob("*")}
    assert reproduce(smoke, "--agent.lanes", "16", "--agent.optimizer.learning-rate", "0.5") == 2
    message = capsys.readouterr().err
    assert "agent.lanes was 8 and is now 16" in message
    assert "agent.optimizer.learning_rate" in message
    assert before == {path: path.stat().st_mtime_ns for path in smoke.rglob("*")}


def test_a_second_process_is_turned_away(tmp_path, capsys):
    with filelock.FileLock(tmp_path / ".lock"):
        assert reproduce(tmp_path) == 2
    assert "Another process" in capsys.readouterr().err


def test_a_run_killed_and_resumed_ends_as_an_uninterrupted_one(smoke, innerspeech, tmp_path):
    shutil.copytree(smoke, tmp_path, dirs_exist_ok=True)
    for unfinished in (
        "demonstrations/*/table.json",
        "demonstrations/steps/00001.npy",
        "inner-speech/table.json",
        "inner-speech/00000.npy",
    ):
        for path in tmp_path.glob(unfinished):
            path.unlink()
    shutil.rmtree(tmp_path / "agent-bc+cm")
    reused = (tmp_path / "captioner/weights.safetensors").stat().st_mtime_ns
    command = ("reproduce", "--preset", "smoke", "--out", tmp_path, "--runtime.checkpoint-seconds", 0)

    process = innerspeech.start(*command)
    while process.poll() is None and not (tmp_path / "agent-bc+cm/checkpoints/25").exists():
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -signal.SIGKILL, process.communicate()
    process.communicate()

    assert innerspeech(*command).returncode == 0
    assert contents(tmp_path) == contents(smoke)
    assert results(tmp_path)["rows"] == results(smoke)["rows"]
    assert (tmp_path / "captioner/weights.safetensors").stat().st_mtime_ns == reused


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["reproduce", "--preset", "huge"], "no preset 'huge'"),
        (["reproduce", "--seed", "-1"], "seed must be at least 0"),
        (["reproduce", "--agent.lanes", "0"], "agent.lanes must be at least 1"),
        (["reproduce", "--demonstrations.held-out", "piano"], "no portable object 'piano'"),
        (["reproduce", "--dry-run", "--devices", "7"], "7 devices do not divide"),
        (["evaluate", "nowhere"], "holds no trained agent"),
        (["evaluate", "pretrained", "--episodes", "0"], "episodes must be at least 1"),
        (["evaluate", "pretrained", "--object", "piano"], "no portable object 'piano'"),
        (["demo", "--out", "film.mp4"], "end in .gif"),
        (["fly"], "no command 'fly'"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_help_does_not_import_jax():
    script = (
        "import sys, contextlib; from innerspeech.experiments.cli import COMMANDS, main\n"
        "for name in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): main([*name.split(), '--help'])\n"
        "sys.exit('jax' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "--agent.lanes" in run.stdout


@pytest.mark.slow
def test_demo_writes_an_animation(tmp_path):
    assert main(["demo", "--out", str(tmp_path / "demo.gif")]) == 0
    with Image.open(tmp_path / "demo.gif") as film:
        assert film.n_frames > 10
