"""Keeps a run's demonstrations in step with its dataset. Only episodes that are new or changed are decoded."""

import shutil
from pathlib import Path
from typing import Any

from ...data.demonstrations import Demonstrations, has_demonstrations
from ...data.errors import InputError
from ...data.frame_captions import checksums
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


def _holds(stage: Stage, files: str) -> bool:
    """Whether its folder has this very import. One with other cameras, states or actions is refused."""
    record = record_of(stage.folder)
    if "dataset" in record["settings"] and not has_demonstrations(stage.folder):  # an earlier release stopped in it
        return False
    chosen = record["settings"].get("episodes", stage.settings["episodes"])
    refuse_conflicts([Stage(stage.folder, stage.settings | {"episodes": chosen})])
    is_same = record["inputs"].get("dataset", files) == files and chosen == stage.settings["episodes"]
    return is_same and has_demonstrations(stage.folder)


def _openings(folder: Path) -> set[int]:
    data = Demonstrations(folder)
    return set(checksums(data.frames, data.starts().tolist()))


def _import_beside(dataset: Dataset, stage: Stage, files: str, others: list[Path]) -> Path:
    """Into a folder of its own, so that the earlier import stays whole if this one fails."""
    shutil.rmtree(following := stage.folder.with_name(NEXT), ignore_errors=True)
    alike = [each for each in others if all(record_of(each)["settings"].get(n) == stage.settings[n] for n in FRAMING)]
    earlier = [Demonstrations(each) for each in (stage.folder, *alike) if has_demonstrations(each)]
    try:
        Stage(following, stage.settings).record(dataset=files)
        with progress("Importing frames", dataset.steps) as advance:
            import_dataset(dataset, following, say, advance, earlier)
        is_other = record_of(stage.folder)["inputs"].get("dataset", files) != files
        if is_other and has_demonstrations(stage.folder) and _openings(stage.folder).isdisjoint(_openings(following)):
            raise InputError(
                f"{stage.folder} was made before a change to its dataset, and has no episode of this one. "
                "Use another output folder, or delete that one to replace it."
            )
    except BaseException:
        shutil.rmtree(following, ignore_errors=True)
        raise
    return following


def _import(dataset: Dataset, stage: Stage, files: str, others: list[Path]) -> None:
    folder, last = stage.folder, stage.folder.with_name(LAST)
    if last.exists() and not folder.exists():  # it was stopped between the two moves below
        last.rename(folder)
    if not _holds(stage, files):
        following = _import_beside(dataset, stage, files, others)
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
