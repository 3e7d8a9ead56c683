"""Times this checkout beside another one, such as the last release, on one machine and in turn.

    git worktree add ../released COMMIT
    python -m innerspeech.benchmarks.against ../released

Each is timed from the start of a new process, with a compilation cache of its own that begins empty.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from PIL import Image

from ..data.errors import require
from ..data.files import write_document
from ..data.videos import write_video
from ..experiments.runtime.provenance import provenance
from .accelerator import CHECKOUT
from .waits import seconds_of

EPISODES, STEPS, FPS, CAMERAS = 10, 150, 30, [f"observation.images.{name}" for name in ("top", "side", "wrist")]
SMOKE = "reproduce --preset smoke --out {out}"
DECODE = "import av, glob; [sum(1 for _ in av.open(path).decode(video=0)) for path in glob.glob('dataset/*.mp4')]"
# The commands of a group run in turn, and share a cache.
GROUPS = {
    "evaluate": dict.fromkeys(("evaluate, 8 episodes, cold", "the same, warm"), "evaluate pretrained --episodes 8"),
    "demo": dict.fromkeys(("demo, cold", "the same, warm"), "demo --out {out}/demo.gif"),
    "play": dict.fromkeys(("play --agent, cold", "the same, warm"), "play --agent pretrained --port 0"),
    "smoke": dict.fromkeys(("reproduce --preset smoke, cold", "the same, warm"), SMOKE)
    | {
        "the same, with another learning rate, loss weight and number of updates": f"{SMOKE} "
        "--agent.optimizer.learning-rate 0.001 --agent.losses.caption 0.3 --agent.optimizer.updates 40"
    },
    "import": {
        f"label, on {EPISODES * STEPS:,} steps of three cameras of 640×480": "label dataset --port 0 --out {out}",
        "decoding those videos alone": shlex.join(["-c", DECODE]),
    },
    "reproduce": {"reproduce, cold": "reproduce --out {out}"},
}


def _write_dataset(root: Path) -> None:
    """In LeRobot's format v2.1. Every video is a copy of one in which a coarse pattern drifts by."""
    arrow, parquet = require("pyarrow", extra="lerobot"), require("pyarrow.parquet", extra="lerobot")
    pattern = Image.fromarray(np.random.default_rng(0).integers(256, size=(30, 60, 3), dtype=np.uint8))
    wide = np.array(pattern.resize((640 + 2 * STEPS, 480)))
    write_video(film := root.with_suffix(".mp4"), (wide[:, 2 * step :][:, :640] for step in range(STEPS)), FPS)
    (root / "meta").mkdir(parents=True)
    for number in range(EPISODES):
        same = {"episode_index": number, "task_index": 0}
        rows = [same | {"action": [step / 2], "frame_index": step, "timestamp": step / FPS} for step in range(STEPS)]
        parquet.write_table(arrow.Table.from_pylist(rows), root / f"{number}.parquet")
        for camera in CAMERAS:
            shutil.copy(film, root / f"{camera}-{number}.mp4")
    features = {name: {"dtype": "video", "shape": [480, 640, 3]} for name in CAMERAS}
    info = {"codebase_version": "v2.1", "fps": FPS, "chunks_size": 1000, "total_episodes": EPISODES}
    info |= {"data_path": "{episode_index}.parquet", "video_path": "{video_key}-{episode_index}.mp4"}
    listings: dict[str, list[Any]] = {
        "info.json": [info | {"features": features | {"action": {"dtype": "float32", "shape": [1]}}}],
        "tasks.jsonl": [{"task_index": 0, "task": "Wait."}],
        "episodes.jsonl": [{"episode_index": number, "length": STEPS} for number in range(EPISODES)],
    }
    for name, lines in listings.items():
        (root / "meta" / name).write_text("".join(json.dumps(line) + "\n" for line in lines))


def _times(checkout: Path, commands: list[str], folder: Path) -> list[float]:
    place = Path(tempfile.mkdtemp(dir=folder))
    (place / "innerspeech").symlink_to(checkout.resolve())
    os.environ["PYTHONPATH"] = str(place)
    filled = (shlex.split(each.replace("{out}", tempfile.mkdtemp(dir=folder))) for each in commands)
    return [seconds_of(arguments, folder, place / "cache") for arguments in filled]


def main(other: Path, /, out: Path = Path("runs/against"), only: tuple[str, ...] = tuple(GROUPS)) -> None:
    """Writes `OUT/measurements.json` after each group of commands."""
    commit = subprocess.check_output(["git", "-C", other, "rev-parse", "--short=7", "HEAD"], text=True).strip()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        if "import" in only:
            _write_dataset(Path(scratch, "dataset"))
        for group in map(GROUPS.__getitem__, only):
            times = [_times(checkout, list(group.values()), Path(scratch)) for checkout in (other, CHECKOUT)]
            for title, before, now in zip(group, *times, strict=True):
                rows.append({"seconds for": title, commit: before, "now": now, "times as fast": before / now})
                print(rows[-1], flush=True)
            write_document(out / "measurements.json", {"title": "Against another commit", "rows": rows, **provenance()})


if __name__ == "__main__":
    tyro.cli(main)
