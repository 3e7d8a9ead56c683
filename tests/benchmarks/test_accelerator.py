import json
import sys

from innerspeech.benchmarks.accelerator import Accelerator


def test_each_part_is_recorded_and_a_failure_stops_no_other(tmp_path, monkeypatch):
    def commands(self, scratch):
        (scratch / "paper").mkdir()
        (scratch / "paper/timing.json").write_text('{"format": 1, "seconds": {"captions": 2}}')
        programs = {
            "tests": "raise SystemExit('broken')",
            "reproduce": "",
            "paper": "import time; time.sleep(600)",
            "bench": "",
        }
        return {name: [sys.executable, "-S", "-c", program] for name, program in programs.items()}

    monkeypatch.setattr(Accelerator, "_commands", commands)
    assert not Accelerator(tmp_path, minutes=0.15).run()
    parts = json.loads((tmp_path / "accelerator.json").read_text())["parts"]
    endings = {name: part["ending"] for name, part in parts.items()}
    assert endings == {"tests": "failed", "reproduce": "passed", "paper": "out of time", "bench": "passed"}
    assert parts["paper"]["timing"]["seconds"] == {"captions": 2}
    assert (tmp_path / "tests.log").read_text() == "broken\n"


def test_bench_reports_each_stages_share(cli, tmp_path):
    timing = {"format": 1, "hardware": "an abacus", "seconds": {"captioner": 30, "report": 10}}
    (tmp_path / "timing.json").write_text(json.dumps(timing))
    cli("bench", "--only", "reproduce", "training_host_waits", "--run", tmp_path, "--out", tmp_path / "bench.json")
    results = json.loads((tmp_path / "bench.json").read_text())
    assert results["reproduce"]["stage_shares"] == {"captioner": 0.75, "report": 0.25}
    assert 1000 / 25 <= results["training_host_waits"] < 50


def test_an_unknown_measurement_is_refused(refusal):
    assert "choose from collection, env.64x48" in refusal("bench", "--only", "speed")
