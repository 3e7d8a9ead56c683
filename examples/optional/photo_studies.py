"""The studies `photos-tabletop` and `photos-panda`: an agent is taught eight new objects from a few photos of each.

    python -m examples.optional.photo_studies tabletop pretrained-tabletop
    python -m examples.optional.photo_studies panda AGENT

The photos are of the simulator, and so are the clicks. A seed draws other photos.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tyro

from innerspeech.data.files import SETTINGS_FORMAT, write_document
from innerspeech.experiments import evaluate, load_agent
from innerspeech.experiments.reports.redrawing import redraw
from innerspeech.experiments.runtime.provenance import provenance

SEEDS, EPISODES = 3, 25  # of each object and task
CONTROL = "20 photos of another object"


class World(NamedTuple):
    name: str
    words: Sequence[str]
    tasks: Sequence[str]
    chance: float
    make: Callable[[str, int, int | None], Any]  # from a task, the new object that is asked for, and one beside it
    cells: dict[str, int]  # the photos of each


def _world(name: str) -> World:
    if name == "tabletop":
        from innerspeech.envs.tabletop.kinds import STRANGERS
        from innerspeech.envs.tabletop.strangers import Strangers

        cells = {"20 photos": 20, "5 photos": 5, "1 photo and a click": 1, CONTROL: 20}
        return World(name, [kind.name for kind in STRANGERS], ("pick_up", "put_in_bowl"), 0.225, Strangers, cells)
    from .panda_strangers import STRANGERS as SHAPES
    from .panda_strangers import PandaStrangers

    cells = {"20 photos": 20, CONTROL: 20}
    return World("Panda", list(SHAPES), ("pick_up",), 0.25, lambda task, *kinds: PandaStrangers(*kinds), cells)


def _photos(env: Any, count: int, rng: np.random.Generator) -> tuple[dict[str, list], dict[str, list] | None]:
    """By camera. A single photo comes with a click in each camera that shows the object."""
    taken = [env.photograph(rng) for _ in range(count)]
    images = {name: [each[name] for each in taken] for name in taken[0] if "images" in name}
    return images, {name: [at] for name, at in env.clicks().items()} if count == 1 else None


def _carry_out(world: World, agent: str, cell: str, seed: int) -> dict[str, Any]:
    """In the control each word is taught on the next object, which then lies on the table too."""
    actor, count, rows, seconds = load_agent(agent), len(world.words), [], []
    for index, word in enumerate(world.words):
        env = world.make(world.tasks[0], (index + (cell == CONTROL)) % count, None)
        photos, started = _photos(env, world.cells[cell], np.random.default_rng([seed, index])), time.process_time()
        actor.learn(word, *photos)
        seconds.append(time.process_time() - started)
        env.close()
    made = provenance() | {"learning_cpu_seconds": seconds}
    for index, word in enumerate(world.words):
        for task in world.tasks:
            env = world.make(task, index, (index + 1) % count if cell == CONTROL else None)
            marks = {"study": "photos", "cell": cell, "seed": seed, "environment": world.name, "task": task}
            marks |= {"object": word, "held_out": ", ".join(world.words), "chance_reward": world.chance}
            marks |= dict.fromkeys(("normalized", "demonstrator_reward")) | {k: made[k] for k in ("commit", "command")}
            rows.append(evaluate(actor, env, EPISODES, seed=0) | marks)
            env.close()
    return {"rows": rows, "run": {"cell": cell, "seed": seed, **made}}


def main(name: Literal["tabletop", "panda"], agent: str, /, out: Path = Path("runs/photos")) -> None:
    """Stores `OUT/photos-NAME/results.json` as the runs end, and prints its table. The control has one seed."""
    world, done, folder = _world(name), [], out / f"photos-{name}"
    for cell in world.cells:
        for seed in range(1 if cell == CONTROL else SEEDS):
            done.append(_carry_out(world, agent, cell, seed))
            results = {"rows": [row for each in done for row in each["rows"]], "runs": [each["run"] for each in done]}
            write_document(folder / "results.json", {"format": SETTINGS_FORMAT, "study": folder.name, **results})
    print(redraw(folder)[folder.name])


if __name__ == "__main__":
    tyro.cli(main)
