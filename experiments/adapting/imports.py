"""Keeps a run's demonstrations in step with its dataset. Only episodes that are new or changed are decoded."""

import shutil
from pathlib import Path
from typing import Any

from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.importing import Dataset, import_dataset
from ...data.shards import file_digest
from ..config.settings import fingerprint, to_json
from ..config.stored import STAGE_FILE, record_of
from ..runtime import hosts
from ..runtime.progress import progress, say
from ..runtime.workspace import Stage, Workspace, refuse_conflicts
from ..training.encoders import carry_features

FOLDER, NEXT, LAST = "demonstrations", ".demonstrations-next", ".demonstrations-last"
FRAMING = ("cameras", "height")  # the settings that decide a frame's pixels


def _settings(dataset: Dataset) -> dict[str, Any]:
    (cameras, text, states, _), is_part = dataset.parts, len(dataset.chosen) < len(dataset.numbers)
    taken = {"cameras": cameras, "text": text, "states": states, "episodes": dataset.chosen if is_part else ()}
    actions = [field.name for field in dataset.fields]
    return to_json({"dataset": dataset.name, **taken, "actions": actions, "height": dataset.height})


def _import(dataset: Dataset, stage: Stage, files: str, others: list[Path]) -> None:
    """It is made beside the earlier import, which stays whole if this one fails."""
    folder, following, last = (stage.folder.with_name(name) for name in (FOLDER, NEXT, LAST))
    if last.exists() and not folder.exists():  # it was stopped between the two moves below
        last.rename(folder)
    record = record_of(folder)
    if has_demonstrations(folder) or "dataset" not in record["settings"]:
        is_same = record["inputs"].get("dataset", files) == files
        chosen = record["settings"].get("episodes", stage.settings["episodes"])
        refuse_conflicts([Stage(folder, stage.settings | {"episodes": chosen})])
    else:  # an unfinished import of an earlier release
        is_same, chosen = False, None
    if not (has_demonstrations(folder) and is_same and chosen == stage.settings["episodes"]):
        shutil.rmtree(following, ignore_errors=True)
        alike = [
            other for other in others if all(record_of(other)["settings"].get(n) == stage.settings[n] for n in FRAMING)
        ]
        earlier = [Demonstrations(each) for each in (folder, *alike) if has_demonstrations(each)]
        try:
            with progress("Importing frames", dataset.steps) as advance:
                import_dataset(dataset, following, say, advance, earlier)
        except BaseException:
            shutil.rmtree(following, ignore_errors=True)
            raise
        Stage(following, stage.settings).record(dataset=files)
        if folder.exists():
            shutil.rmtree(last, ignore_errors=True)
            folder.rename(last)
        following.rename(folder)
    if has_demonstrations(last):
        carry_features(Demonstrations(last).frames, Demonstrations(folder).frames)
    shutil.rmtree(last, ignore_errors=True)


def imported(dataset: Dataset, out: Path, beside: Path | None = None) -> Demonstrations:
    """The dataset as demonstrations in `out`. `beside` is a folder in which `label` may have imported it already."""
    stage, files = Workspace(out).stage(FOLDER, **_settings(dataset)), fingerprint([*map(file_digest, dataset.files())])
    others = [beside / FOLDER] if beside and (beside / FOLDER / STAGE_FILE).exists() else []
    hosts.on_leader(lambda: _import(dataset, stage, files, others))
    return Demonstrations(stage.folder)
