"""Times other simulators, each in a process of its own: `python peers.py NAME SECONDS`.

Each plays random actions in one environment, resets included, and reads every frame.
"""

import importlib.util
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any


def _miniworld() -> Callable[[], object]:
    import gymnasium
    import pyglet

    pyglet.options["headless"] = sys.platform == "linux"
    env = gymnasium.make("miniworld:MiniWorld-PickupObjects-v0", obs_width=96, obs_height=72)
    env.reset(seed=0)
    return lambda: any(env.step(env.action_space.sample())[2:4]) and env.reset()


def _vizdoom() -> Callable[[], object]:
    import vizdoom

    game = vizdoom.DoomGame()
    game.load_config(f"{vizdoom.scenarios_path}/my_way_home.cfg")
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    game.set_window_visible(False)
    game.init()
    buttons = game.get_available_buttons_size()

    def step() -> object:
        game.make_action([random.random() < 0.3 for _ in range(buttons)])
        if game.is_episode_finished():
            game.new_episode()
        return game.get_state()

    return step


PEERS = {
    "miniworld": (_miniworld, "MiniWorld-PickupObjects-v0", "96x72"),
    "vizdoom": (_vizdoom, "my_way_home", "160x120"),
}


def time_peer(name: str, seconds: float, scratch: Path, copies: int = 1) -> dict[str, Any]:
    """The steps a second of all copies, or why they could not be timed. ViZDoom leaves files in `scratch`."""
    result: dict[str, Any] = {
        "scenario": PEERS[name][1],
        "resolution": PEERS[name][2],
        "copies": copies,
        "steps_per_second": None,
    }
    command = [sys.executable, "-P", __file__, name, str(seconds)]
    if importlib.util.find_spec(name) is None:
        return result | {"skipped": f"{name} is not installed: install the bench extra"}

    def play(_: int) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, capture_output=True, text=True, cwd=tempfile.mkdtemp(dir=scratch), check=False)

    with ThreadPoolExecutor(copies) as side_by_side:
        runs = list(side_by_side.map(play, range(copies)))
    for run in runs:
        if run.returncode:
            return result | {"skipped": f"{name} failed: {(run.stdout + run.stderr).strip().splitlines()[-1:]}"}
    return result | {"steps_per_second": sum(float(run.stdout.split()[-1]) for run in runs)}


def _steps_per_second(step: Callable[[], object], seconds: float) -> float:
    for _ in range(50):
        step()
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        step()
        steps += 1
    return steps / (time.perf_counter() - started)


if __name__ == "__main__":
    print(_steps_per_second(PEERS[sys.argv[1]][0](), float(sys.argv[2])))
