"""Scores a Push-T agent with LeRobot's own `lerobot-eval`, through the plug-in in `plugins/`.

python -m examples.optional.pusht_in_lerobot AGENT "Push the T-shaped block onto the T-shaped target."
"""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import tyro

from innerspeech.data.files import write_document
from innerspeech.experiments.runtime.provenance import provenance


def main(agent: str, task: str, /, episodes: int = 300, out: Path = Path("runs/lerobot-eval")) -> None:
    policy = "--policy.type=innerspeech", f"--policy.agent={agent}", f"--policy.task={task}", "--policy.device=cpu"
    amounts = f"--eval.n_episodes={episodes}", "--eval.batch_size=20", f"--output_dir={out / 'lerobot'}"
    subprocess.run(["lerobot-eval", *policy, "--env.type=pusht", *amounts], check=True)
    found = json.loads((out / "lerobot/eval_info.json").read_text())["overall"]
    row = {"scored by": f"lerobot-eval {version('lerobot')}", "episodes": found["n_episodes"]}
    row |= {"best overlap": found["avg_max_reward"], "success": found["pc_success"] / 100}
    write_document(out / "measurements.json", {"title": "Push-T in LeRobot's loop", "rows": [row], **provenance()})
    print(row)


if __name__ == "__main__":
    tyro.cli(main)
