"""How long a user waits for each command and public function, from the start of a new process."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..data.errors import InputError
from .accelerator import INNERSPEECH

SERVING = "Open http"  # a page's command says so once it is ready
_IMAGES = "100", "5000"  # each names a folder of so many, and their caption file
OBJECT = '{"name": "boulder", "parts": [{"shape": "ellipsoid", "at": [0, 0, 0.2], "size": [0.4, 0.4, 0.4]}]}'


class Wait(NamedTuple):
    """`command` takes the `small` or the `large` input as `{size}`, and may write to a new folder, `{out}`."""

    title: str
    command: str
    small: str = ""
    large: str | None = None
    needs: str | None = None  # the wait whose first output it reads, as `{given}`


def _python(code: str) -> str:
    imports = "import dm_env, numpy; from innerspeech.envs import *; from innerspeech.experiments import *"
    return shlex.join(["-c", f"{imports}; {code}"])


# Training takes as long as its updates do, so these have few. What is left is the wait that no amount removes.
WAITS = {
    "help": Wait("reproduce --help", "reproduce --help"),
    "evaluate": Wait("evaluate, episodes", "evaluate pretrained --episodes {size}", "8", "1000"),
    "evaluate_env": Wait(
        "evaluate --env on BabyAI, episodes",
        "evaluate pretrained-babyai --env BabyAI-PickupDistDebug-v0 --episodes {size}",
        "20",
        "1000",
    ),
    "demo": Wait("demo, episodes", "demo --out {out}/demo.gif --episodes {size}", "2", "10"),
    "play": Wait("play", "play --port 0 --out {out}"),
    "play_agent": Wait("play --agent", "play --agent pretrained --port 0"),
    "teach_shots": Wait("teach, shots", "teach pretrained-learner object.json --out {out} --shots {size}", "5", "500"),
    "reproduce": Wait("reproduce --preset smoke", "reproduce --preset smoke --out {out}"),
    "explain": Wait("explain, of that run", "explain {given}", needs="reproduce"),
    "captioner_draw": Wait(
        "captioner draw", "captioner draw {given}/captioner --out {out}/captioner.png", needs="reproduce"
    ),
    "captioner_limit": Wait("captioner limit", "captioner limit --out {out}/limit.png"),
    "vouch": Wait("vouch", "vouch {given}", needs="reproduce"),
    "report": Wait("report", "report {given}", needs="reproduce"),
    "label": Wait("label", "label {given} --port 0 --out {out}", needs="reproduce"),
    "ablate": Wait("ablate --dry-run", "ablate all --dry-run --out {out}"),
    "minari_export": Wait("minari export", "minari export {given} bench/{out}-v0", needs="reproduce"),
    "minari_train": Wait(
        "minari train", "minari train bench/{given}-v0 --out {out} --agent.optimizer.updates 25", needs="minari_export"
    ),
    "tabletop": Wait(
        "reproduce --preset tabletop",
        "reproduce --preset tabletop --out {out} --demonstrations.episodes 100 --demonstrations.held-out peach "
        "--captions.count 500 --captions.novel 20 --captioner.optimizer.updates 25 --agent.optimizer.updates 25 "
        "--conditions bc+cm --evaluation.known spam --evaluation.episodes 8",
    ),
    "evaluate_tabletop": Wait(
        "evaluate on the tabletop, episodes", "evaluate pretrained-tabletop --episodes {size}", "8", "500"
    ),
    "lerobot_export": Wait("lerobot export", "lerobot export {given} {out}/dataset", needs="tabletop"),
    "lerobot_train": Wait(
        "lerobot train",
        "lerobot train {given}/dataset --out {out} --agent.optimizer.updates 25",
        needs="lerobot_export",
    ),
    "learner_train": Wait(
        "learner train", "learner train --out {out} --kinds 50 --familiar-portraits 40 --optimizer.updates 25"
    ),
    "learner_score": Wait("learner score", "learner score --out {out} --kinds 2 --shots 5 --episodes 8"),
    "data_check": Wait("data check, images", "data check {size}.csv --images {size}", *_IMAGES),
    "score": Wait("score, images", "score --references {size}.csv --predictions {size}.csv", *_IMAGES),
    "captioner_train": Wait(
        "captioner train, images",
        "captioner train {size}.csv --images {size} --out {out} --captioner.optimizer.updates 25",
        *_IMAGES,
    ),
    "caption": Wait(
        "caption, images", "caption {given} {size} --out {out}/captions.json", *_IMAGES, needs="captioner_train"
    ),
    "python_make": Wait(
        "make, steps",
        _python("env = make('lift'); env.reset(); [env.step(dict()) for _ in range({size})]"),
        "1",
        "2000",
    ),
    "python_act": Wait(
        "load_agent and act, steps",
        _python(
            "actor, seen = load_agent('pretrained'), dict(image=numpy.zeros((48, 64, 3), 'uint8'), text='Lift a mug');"
            "[actor.act(dm_env.transition(0, seen)) for _ in range({size})]"
        ),
        "1",
        "2000",
    ),
    "python_select_action": Wait(
        "load_agent and select_action, steps",
        _python(
            "from innerspeech.envs.tabletop.environment import TabletopEnvironment;"
            "actor, seen = load_agent('pretrained-tabletop'), TabletopEnvironment().reset(seed=0)[0];"
            "[actor.select_action(seen) for _ in range({size})]"
        ),
        "1",
        "2000",
    ),
    "python_learn": Wait(
        "load_agent and learn, words",
        _python(
            "photos = numpy.random.default_rng(0).integers(256, size=(20, 96, 192, 3), dtype='uint8');"
            "actor = load_agent('pretrained-tabletop'); [actor.learn('wug' + 'a' * n, photos) for n in range({size})]"
        ),
        "1",
        "20",
    ),
    "python_heat": Wait(
        "load_agent and heat, frames",
        _python("load_agent('pretrained').heat('drum', numpy.zeros(({size}, 48, 64, 3), 'uint8'))"),
        "1",
        "5000",
    ),
}


def _write_inputs(folder: Path) -> None:
    """An object's file, and images of one colour each, with captions."""
    (folder / "object.json").write_text(OBJECT)
    for count in _IMAGES:
        (folder / count).mkdir()
        lines = ["image,caption"]
        for number, rgb in enumerate(np.random.default_rng(0).integers(256, size=(int(count), 3))):
            Image.new("RGB", (320, 240), tuple(rgb.tolist())).save(folder / count / f"{number}.png", compress_level=1)
            lines.append(f"{number}.png,a wall that is mostly {('red', 'green', 'blue')[rgb.argmax()]}")
        (folder / f"{count}.csv").write_text("\n".join(lines))


def seconds_of(arguments: list[str], folder: Path, cache: Path) -> float:
    """Until it ends, or serves its page."""
    command = [sys.executable, *arguments] if arguments[0] == "-c" else [*INNERSPEECH, *arguments]
    places = {"JAX_COMPILATION_CACHE_DIR": cache, "MINARI_DATASETS_PATH": folder, "XDG_STATE_HOME": folder}
    environment, started = os.environ | {name: str(path) for name, path in places.items()}, time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        line = ""
        for line in process.stdout or ():
            if line.startswith(SERVING):
                process.kill()
    if process.returncode and not line.startswith(SERVING):
        raise InputError(f"`{shlex.join(arguments)}` failed: {line.strip()}")
    return time.perf_counter() - started


class Stopwatch:
    """Runs the waits in `folder`, each with a compilation cache of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._outputs = folder, dict[str, str]()

    def _run(self, name: str, size: str) -> float:
        wait = WAITS[name]
        if not self._folder.exists():
            self._folder.mkdir()
            _write_inputs(self._folder)
        if wait.needs and wait.needs not in self._outputs:
            self._run(wait.needs, WAITS[wait.needs].small)
        out = Path(tempfile.mkdtemp(prefix="out", dir=self._folder)).name
        command = wait.command.format(size=size, out=out, given=self._outputs.get(wait.needs or ""))
        seconds = seconds_of(shlex.split(command), self._folder, self._folder / "caches" / name)
        self._outputs.setdefault(name, out)
        return seconds

    def measure(self, name: str) -> dict[str, Any]:
        wait = WAITS[name]
        try:
            return {
                "title": wait.title,
                "small": wait.small,
                "large": wait.large,
                "cold": self._run(name, wait.small),
                "warm": self._run(name, wait.small),
                "warm_large": wait.large and self._run(name, wait.large),
            }
        except InputError as error:  # as when an extra is not installed
            return {"title": wait.title, "skipped": str(error)}
