"""`make accelerator`: all that an accelerator can tell, within ten minutes. Each part is a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from ..data.files import SETTINGS_FORMAT, read_document, write_document
from ..data.ranges import Positive

INNERSPEECH = (sys.executable, "-m", "innerspeech.experiments.cli")
CHECKOUT = Path(__file__).resolve().parents[1]
BEFORE_BENCH = 0.55  # of the time
SHORT_PAPER = (
    "--preset paper --conditions bc+cm --demonstrations.episodes 2000 --captions.count 5000 --captions.novel 20 "
    "--captioner.optimizer.updates 10 --captioner.unpaired-share 1 --agent.optimizer.updates 30 "
    "--evaluation.episodes 16 --runtime.updates-per-dispatch 5 --runtime.device-frames-gb 0"
)
TINY_PAPER = (
    "--demonstrations.episodes 100 --demonstrations.width 64 --demonstrations.height 48 --captions.count 500 "
    "--captioner.batch 4 --captioner.unpaired-batch 4 --agent.lanes 2 --agent.unroll 2 --evaluation.episodes 2 "
    "--agent.network.fusion-width 32 --agent.network.fusion-layers 1 --agent.network.core-width 16"
) + "".join(
    f" --{learner}.network.{setting}"
    for learner in ("captioner", "agent")
    for setting in ("vision-width 8", "vision-blocks 1", "word-width 8", "decoder-width 16")
)
# Those with a target come first, since the time may run out.
MEASUREMENTS = (
    "reproduce env.64x48_compiled rollout_host_waits gemm training.agent training_host_waits env.64x48 evaluation "
    "training.captioner_with_unpaired collection update_memory_growth"
)


def run_part(command: list[str], log: Path, deadline: float, **environment: str) -> dict[str, Any]:
    started = time.monotonic()
    with log.open("w") as file:
        try:
            limit = max(0.0, deadline - started)
            code = subprocess.call(command, stdout=file, stderr=file, env=os.environ | environment, timeout=limit)
            ending = "failed" if code else "passed"
        except subprocess.TimeoutExpired:
            ending = "out of time"
    return {"ending": ending, "seconds": time.monotonic() - started}


def _figures(run: Path) -> dict[str, Any]:
    """Whatever a run had stored when it ended or was stopped."""
    documents = run / "timing.json", run / "results.json"
    found: dict[str, Any] = {
        path.stem: read_document(path, newest=SETTINGS_FORMAT) for path in documents if path.exists()
    }
    for curve in run.glob("*/metrics.jsonl"):
        rows = [json.loads(line) for line in curve.read_text().splitlines(keepends=True) if line.endswith("\n")]
        found[f"{curve.parent.name} curve"] = rows[:1] + rows[1:][-1:]
    return found


@dataclass(frozen=True)
class Accelerator:
    """Run the accelerator's tests, `reproduce`, a short training of the paper's networks, and the benchmark."""

    out: Path = Path("runs/accelerator")
    """For accelerator.json, bench.json and each part's log, which are written as they come."""
    minutes: Positive = 9.5
    tiny: bool = False
    """Rehearse at a size that suits a CPU."""

    def _commands(self, scratch: Path) -> dict[str, list[str]]:
        tests = [str(CHECKOUT / "tests" / name) for name in ("accelerator", "losses")]
        preset, paper = ("smoke", f"{SHORT_PAPER} {TINY_PAPER}") if self.tiny else ("quick", SHORT_PAPER)
        bench = "--preset smoke --seconds 0.1" if self.tiny else "--preset gpu --seconds 2"
        places = ["--run", str(scratch / "reproduce"), "--out", str(self.out / "bench.json")]
        return {
            "tests": [sys.executable, "-m", "pytest", "-v", *tests],
            "reproduce": [*INNERSPEECH, "reproduce", "--preset", preset, "--out", str(scratch / "reproduce")],
            "paper": [*INNERSPEECH, "reproduce", *paper.split(), "--out", str(scratch / "paper")],
            "bench": [*INNERSPEECH, "bench", *bench.split(), *places, "--only", *MEASUREMENTS.split()],
        }

    def run(self) -> bool:
        started, parts = time.monotonic(), {}
        self.out.mkdir(parents=True, exist_ok=True)
        for name in ("accelerator.json", "bench.json"):  # or an earlier run's figures might pass for this one's
            (self.out / name).unlink(missing_ok=True)
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as side_by_side:
            commands = self._commands(Path(scratch))

            def carry_out(name: str, share: float) -> tuple[str, dict[str, Any]]:
                # A cache of its own, so that the times include compilation.
                environment = {} if self.tiny else {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/cache-{name}"}
                deadline = started + 60 * self.minutes * share
                ending = run_part(commands[name], self.out / f"{name}.log", deadline, **environment)
                return name, ending | _figures(Path(scratch) / name)

            # The first three spend most of their time compiling. The benchmark has the device to itself.
            for names, share in (("tests", "reproduce", "paper"), BEFORE_BENCH), (("bench",), 1.0):
                for ended in as_completed([side_by_side.submit(carry_out, name, share) for name in names]):
                    name, parts[name] = ended.result()
                    write_document(self.out / "accelerator.json", {"tiny": self.tiny, "parts": parts})
                    part = parts[name]
                    print(f"{name}: {part['ending']} after {part['seconds']:.0f} s ({self.out / name}.log)", flush=True)
        return all(part["ending"] == "passed" for part in parts.values())


if __name__ == "__main__":
    sys.exit(not tyro.cli(Accelerator).run())
