"""Made `format-1.tar.xz` and `surface-1.json`. It runs only with release 92e91bb installed, in an empty folder."""

import contextlib
import io
import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

from innerspeech.data.labels import LabelFile
from innerspeech.experiments.browser.label import label_app
from innerspeech.experiments.browser.play import play_app
from innerspeech.experiments.browser.playing import Clock
from innerspeech.experiments.browser.subjects import HouseFrames
from innerspeech.experiments.cli import COMMANDS, main
from innerspeech.experiments.worlds import world_of

WIDTHS = "vision-width 4", "word-width 4", "decoder-width 4", "fusion-width 4", "core-width 4"
AGENT = " ".join(f"--agent.network.{width}" for width in WIDTHS) + " --agent.optimizer.updates 4 --agent.lanes 4"
RUN = (
    f"--preset smoke {AGENT} {' '.join(f'--captioner.network.{width}' for width in WIDTHS)} "
    "--demonstrations.episodes 8 --demonstrations.episodes-per-shard 4 --captions.count 40 --captions.novel 2 "
    "--captioner.method supervised --captioner.optimizer.updates 4 --evaluation.episodes 2 "
    "--runtime.updates-per-dispatch 2 --runtime.checkpoint-seconds 0"
)


def run(command):
    sys.argv = ["innerspeech", *command.split()]
    assert main() == 0


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
    return " ".join(sorted(set(re.findall(r"(?<![\w-])--[a-z][\w.-]*\w", text.getvalue()))))


os.environ |= {"MINARI_DATASETS_PATH": str(Path("datasets").absolute()), "COLUMNS": "300"}
Path("surface-1.json").write_text(json.dumps({command: flags(command) for command in COMMANDS}, indent=1) + "\n")
run(f"reproduce {RUN} --out run")
run("minari export run house-v0")
run(f"minari train house-v0 {AGENT} --out minari")
Path("one.toml").write_text('cells = [{ condition = "bc" }]\n')
run(f"ablate one.toml {RUN} --out study")

Path("labels").mkdir()
frames = HouseFrames(Path("run/demonstrations"), None, Path("labels/images"))
page = label_app(frames, LabelFile(Path("labels/captions.jsonl")), "localhost").test_client()
page.post("/captions", json=page.get("/next").json | {"caption": "a café table", "image": ""})
page = play_app(world_of(64, 48), "drum", Path("people"), "localhost", Clock(lambda: 0, lambda _: None)).test_client()
episode = page.post("/start", json={"task": "ask_color"}).json["episode"]
for action in ({"turn": 1}, {"move": 1}, {"text": "red"}):
    page.post("/step", json={"episode": episode, "action": action})

# The run's `bc` is left as if it had been killed after two updates. Of the study's stages, only the records stay.
UNWANTED = (
    "run/agent-bc/agent.json run/agent-bc/weights* run/agent-bc/scores* run/agent-bc/checkpoints/4 "
    "run/agent-bc+cm/checkpoints run/captioner/checkpoints minari/agent/checkpoints "
    "study/stages/[!r]*/[!s]* study/stages/*/st[ae][tp][es]* **/.*lock **/figure.png **/*.html"
)
for path in [path for pattern in UNWANTED.split() for path in Path().glob(pattern)]:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
Path("run/agent-bc/checkpoints/2/commit_success.txt").write_text("")  # Orbax notes the absolute path there


def ownerless(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


with tarfile.open("format-1.tar.xz", "w:xz", preset=9) as archive:
    for name in ("run", "minari", "study", "one.toml", "labels", "people"):
        archive.add(name, filter=ownerless)
