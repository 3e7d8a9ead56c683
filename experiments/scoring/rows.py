"""Rows of scores: what they are about, how they are normalised, and where they are kept."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...agents.config import ActingConfig
from ...envs.examiner import Trial
from ..config.schema import EvaluationConfig
from ..config.settings import fingerprint
from ..runtime.workspace import stored
from ..training.models import TrainedAgent

Row = dict[str, Any]


def normalized(row: Row, baselines: Sequence[Row]) -> Row:
    """Adds the baselines' rewards, and the reward as a share of the scripted demonstrator's, where there are any."""
    rewards = {b["policy"]: b["reward"] for b in baselines if (b["task"], b["object"]) == (row["task"], row["object"])}
    demonstrator = rewards.get("demonstrator")
    has_share = demonstrator is not None and demonstrator > 0 <= row["reward"]  # a ratio of costs would rank backwards
    return row | {
        "normalized": row["reward"] / demonstrator if has_share else None,
        "normalized_by": None if demonstrator is None else "scripted demonstrator",
        "demonstrator_reward": demonstrator,
        "chance_reward": rewards.get("chance"),
    }


def _rows_path(folder: Path, trials: Sequence[Trial], config: EvaluationConfig, acting: ActingConfig | None) -> Path:
    """A name that tells evaluations apart, so that a trained agent can be scored anew."""
    return folder / f"scores-{fingerprint([trials, config.episodes, config.seed, acting])}.json"


def stored_rows(
    folder: Path,
    score: Callable[[Sequence[Trial], int, int], list[Row]],
    trials: Sequence[Trial],
    config: EvaluationConfig,
    model: TrainedAgent | None = None,
) -> list[Row]:
    """Rows that were stored for other weights than `model`'s are scored again."""

    def is_current(document: dict[str, Any]) -> bool:
        return model is None or all(row["params_sha256"] == model.digest for row in document["rows"])

    path = _rows_path(folder, trials, config, model.acting if model else None)
    return stored(path, lambda: {"rows": score(trials, config.episodes, config.seed)}, is_current)["rows"]
