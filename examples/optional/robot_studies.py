"""The studies `panda` and `pusht`. Each run is one `innerspeech lerobot train`, which is timed and then scored.

    python -m examples.optional.robot_studies panda panda-dataset     # which it records, unless the folder exists
    python -m examples.optional.robot_studies pusht pusht-dataset     # LeRobot's lerobot/pusht, in a folder

Finished runs are kept. To share the work among cores, start it once on each, with `taskset` and its own `--cells`.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tyro

from innerspeech.data.files import SETTINGS_FORMAT, write_document
from innerspeech.data.lerobot.dataset import LerobotDataset
from innerspeech.data.phrases import is_named
from innerspeech.experiments import evaluate, load_agent
from innerspeech.experiments.reports.redrawing import redraw
from innerspeech.experiments.runtime.provenance import provenance
from innerspeech.experiments.scoring.intervals import wilson_interval

Row = dict[str, Any]
SAME_NETWORK = "--agent.network.keypoints 4"  # as the agents with captions have
PUSHT_AMOUNTS = (
    "--agent.optimizer.updates 24000 --agent.lanes 16 --agent.network.core-width 256 --agent.network.vision-width 48 "
    "--agent.network.vision-blocks 2 --agent.network.actions-per-observation 8 --agent.losses.state-noise 0"
)


class Cell(NamedTuple):
    seeds: Sequence[int]
    options: Callable[[Path, Path], list[str]]  # of `lerobot train`, from the dataset's folder and the run's


def _panda_options(episodes: int = 250, captions: Literal["all", "known", "none"] = "all", more: str = "") -> Any:
    def options(dataset: Path, run: Path) -> list[str]:
        from .panda import HELD_OUT

        found = ["--held-out", *HELD_OUT, *(["--episodes", *map(str, range(episodes))] if episodes < 250 else [])]
        found += more.split()
        if captions == "known":
            lines = (dataset / "captions.jsonl").read_text().splitlines(keepends=True)
            kept = [line for line in lines if not any(is_named(word, json.loads(line)["caption"]) for word in HELD_OUT)]
            (run / "captions.jsonl").write_text("".join(kept))
            return [*found, "--captions", str(run / "captions.jsonl"), "--novel-captions", "0"]
        return (
            [*found, *SAME_NETWORK.split()]
            if captions == "none"
            else [*found, "--captions", str(dataset / "captions.jsonl")]
        )

    return options


def _by_detector(dataset: Path, run: Path) -> list[str]:
    from .detector import caption
    from .panda import HELD_OUT, WORDS

    if not (file := run / "captions.jsonl").exists():
        caption(str(dataset), file, WORDS)
    return ["--held-out", *HELD_OUT, "--captions", str(file)]


def _panda_rows(agent: Path, dataset: Path) -> Iterator[Row]:
    """Chance is to lift any one of the table's objects, without fail."""
    from .panda import HELD_OUT, ON_TABLE, WORDS, PandaEnvironment

    actor = load_agent(agent)
    for word in WORDS:
        # The agent reads the cameras only as it begins a chunk, and drawing them is most of the simulator's time.
        env = PandaEnvironment([word], camera_period=actor.model.network.actions_per_observation)
        row = evaluate(actor, env, 100 if word in HELD_OUT else 25, seed=0)
        yield row | {"environment": "Panda", "task": "pick_up", "object": word, "chance_reward": 1 / ON_TABLE}
        env.close()


def _pusht_rows(agent: Path, dataset: Path) -> Iterator[Row]:
    from .pusht import PushT

    task = next(LerobotDataset(str(dataset)).episodes()).episode.instructions[0]
    row = evaluate(load_agent(agent), [PushT(task) for _ in range(20)], 500, seed=0)
    row |= {"environment": "PushT", "object": "block"}
    successes = row["episodes"] - sum(row["failures"].values())
    yield row | {"task": "best_overlap"}
    rate = {"reward": successes / row["episodes"], "interval": wilson_interval(successes, row["episodes"])}
    yield row | {"task": "success", **rate}


CELLS = {
    "panda": {
        "bc+cm": Cell([0, 1, 2], _panda_options()),
        "bc": Cell([0], _panda_options(captions="none")),
        "bc+cm, 0 captions": Cell([0], _panda_options(captions="known")),
        "bc+cm, 50 episodes": Cell([0], _panda_options(50)),
        "bc+cm, 100 episodes": Cell([0], _panda_options(100)),
        "bc+cm, inner speech": Cell([0], _panda_options(more="--agent.caption-source inner-speech")),
        "bc+cm, a detector's captions": Cell([0], _by_detector),
    },
    "pusht": {"bc": Cell([0], lambda dataset, run: PUSHT_AMOUNTS.split())},
}


def _carry_out(study: str, cell: str, seed: int, dataset: Path, run: Path) -> dict[str, Any]:
    run.mkdir(parents=True, exist_ok=True)
    command = ["lerobot", "train", str(dataset), *CELLS[study][cell].options(dataset, run)]
    command += ["--seed", str(seed), "--out", str(run)]
    is_fresh, before = not (run / "demonstrations").exists(), sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "innerspeech.experiments.cli", *command], check=True)
    minutes = (sum(os.times()[2:4]) - before) / 60 if is_fresh else None
    made = provenance() | {"command": shlex.join(["innerspeech", *command]), "cpu_minutes": minutes}
    marks = {"study": study, "cell": cell, "commit": made["commit"], "command": made["command"]}
    marks |= dict.fromkeys(("normalized", "demonstrator_reward", "chance_reward"))
    rows = (_panda_rows if study == "panda" else _pusht_rows)(run / "agent", dataset)
    return {"rows": [marks | row for row in rows], "run": {"cell": cell, "seed": seed, **made}}


def main(
    study: Literal["panda", "pusht"], dataset: Path, /, out: Path = Path("runs/robots"), cells: Sequence[str] = ()
) -> None:
    """Stores `OUT/STUDY/results.json`, and prints its table. `--cells` runs only those."""
    if study == "panda" and not dataset.exists():
        from .panda import record

        record(dataset)
    runs = {
        (cell, seed): out / "stages" / f"{study}-{cell.replace(', ', '-').replace(' ', '-')}-{seed}"
        for cell, (seeds, _) in CELLS[study].items()
        for seed in seeds
    }
    for (cell, seed), run in runs.items():
        if cell in (cells or CELLS[study]) and not (run / "scores.json").exists():
            write_document(run / "scores.json", _carry_out(study, cell, seed, dataset, run))
    done = [json.loads(path.read_text()) for run in runs.values() if (path := run / "scores.json").exists()]
    results = {"rows": [row for each in done for row in each["rows"]], "runs": [each["run"] for each in done]}
    write_document(out / study / "results.json", {"format": SETTINGS_FORMAT, "study": study, **results})
    print(redraw(out / study)[study])


if __name__ == "__main__":
    tyro.cli(main)
