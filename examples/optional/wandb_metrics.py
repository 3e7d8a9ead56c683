"""Sends each row of metrics to Weights & Biases. It needs `pip install wandb`, and WANDB_MODE=offline to stay local."""

import wandb

from innerspeech.experiments import Runtime, preset, reproduce

with wandb.init(project="innerspeech") as run:

    def log(stage: str, row: dict[str, float]) -> None:
        """Stages train side by side, so each has its own count of updates."""
        run.define_metric(f"{stage}/*", step_metric=f"{stage}/step")
        run.log({f"{stage}/{name}": value for name, value in row.items()})

    results = reproduce(preset("babyai"), "runs/babyai", Runtime(on_metrics=log))
    run.summary.update({f"{row['condition']}/{row['object']}": row["reward"] for row in results["rows"]})
