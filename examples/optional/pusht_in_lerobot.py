"""Scores a Push-T agent with LeRobot's own `lerobot-eval`, through the plug-in in `plugins/`, and with our `evaluate`.

python -m examples.optional.pusht_in_lerobot AGENT "Push the T-shaped block onto the T-shaped target."
"""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import tyro

from innerspeech.data.files import write_document
from innerspeech.experiments import evaluate, load_agent
from innerspeech.experiments.runtime.provenance import provenance

from .pusht import PushT

COLUMNS = "scored by", "episodes", "best overlap", "success"


def main(agent: str, task: str, /, episodes: int = 500, out: Path = Path("runs/lerobot-eval")) -> None:
    policy = "--policy.type=innerspeech", f"--policy.agent={agent}", f"--policy.task={task}", "--policy.device=cpu"
    amounts = f"--eval.n_episodes={episodes}", "--eval.batch_size=20", f"--output_dir={out / 'lerobot'}"
    subprocess.run(["lerobot-eval", *policy, "--env.type=pusht", *amounts], check=True)
    theirs = json.loads((out / "lerobot/eval_info.json").read_text())["overall"]
    ours = evaluate(load_agent(agent), [PushT(task) for _ in range(20)], episodes, seed=0)
    scores = (
        (f"lerobot-eval {version('lerobot')}", episodes, theirs["avg_max_reward"], theirs["pc_success"] / 100),
        ("our evaluate", episodes, ours["reward"], 1 - sum(ours["failures"].values()) / episodes),
    )
    rows = [dict(zip(COLUMNS, each, strict=True)) for each in scores]
    write_document(out / "measurements.json", {"title": "Push-T in LeRobot's loop", "rows": rows, **provenance()})
    print(*rows, sep="\n")


if __name__ == "__main__":
    tyro.cli(main)
