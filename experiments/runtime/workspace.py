"""A run's folder: its lock, its stages, and the record of what made each."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from ...agents.config import RETIRED
from ...data.errors import InputError, advise_deleting_if_damaged
from ...data.files import SETTINGS_FORMAT, read_document, well_formed, write_document
from ...legacy.migrate import read_current
from ..config.checks import CODE
from ..config.settings import differences, fingerprint, to_json
from . import hosts
from .provenance import provenance

STAGE_FILE, VOUCHED = "stage.json", "vouched"
OWN_TASKS = "tasks"  # the one input that fingerprints of code go into
EDITED = "was made before a change to the code of"
# What shows that work was done in a folder that may also hold a user's other files.
PRODUCTS = ("weights.safetensors", "checkpoints/[0-9]*", "00000.npy*", "*/00000.npy*")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs out of `folder`. The system drops the lock when its process dies, however it dies."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)

    def acquire() -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file, and the output needs a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another process is working in {folder}. Wait for it, or use another folder.") from None

    hosts.on_leader(acquire)
    try:
        yield
    finally:
        lock.release()


def lacks(path: Path) -> bool:
    return hosts.on_any(not path.exists())


@contextmanager
def _in_turn(lock_path: Path) -> Iterator[None]:
    """Waits for any other worker that is doing the same work, which will then be found done."""
    lock = filelock.FileLock(lock_path)
    hosts.on_leader(lock.acquire)  # which makes the folder too
    try:
        yield
    finally:
        lock.release()


def stored(
    path: Path, compute: Callable[[], dict[str, Any]], is_current: Callable[[dict[str, Any]], bool] = lambda _: True
) -> dict[str, Any]:
    """The document at `path`, computed first if it is not there or no longer current."""
    with _in_turn(path.with_name(f".{path.name}.lock")):
        with advise_deleting_if_damaged(path):
            stale = not (path.exists() and is_current(read_document(path)))
        if hosts.on_any(stale):
            content = compute()
            hosts.on_leader(lambda: write_document(path, content))
    return read_document(path)


@dataclass(frozen=True)
class Stage:
    """A folder whose content follows from its settings and its inputs alone, which is what makes it safe to reuse."""

    folder: Path
    settings: dict[str, Any]
    whole_output: bool = False
    """The folder is the one that the user named, rather than a part of it."""

    def _holds_work(self) -> bool:
        patterns = PRODUCTS if self.whole_output else ("[!.]*",)
        return any(next(self.folder.glob(pattern), None) for pattern in patterns)

    def conflict(self, inputs: Mapping[str, Any] | None = None) -> str | None:
        """Why what the folder holds cannot be used, if it cannot."""
        # In this order, since another worker writes the record before any work.
        holds_work, path = self._holds_work(), self.folder / STAGE_FILE
        if not path.exists():
            return f"{self.folder} has no {STAGE_FILE}, so what made it is not known" if holds_work else None
        try:
            record = read_current(path, "settings")
            with well_formed(path):
                settings = differences(record["settings"], self.settings | {CODE: {}})
                before = record.get("inputs", {})
                changed = [name for name, value in (inputs or {}).items() if before.get(name, value) != value]
                code = record["settings"].get(CODE, {})
                edited = [name for name, now in self.settings.get(CODE, {}).items() if code.get(name, now) != now]
        except InputError as error:
            return str(error).rstrip(".")
        if any(f"was '{RETIRED}" in change for change in settings):
            return f"{self.folder} was made with networks that are now retired, though what it holds still opens"
        if settings:
            return f"{self.folder} was made with other settings: {'; '.join(settings)}"
        edited += [OWN_TASKS] * (OWN_TASKS in changed)
        if changed := [name for name in changed if name != OWN_TASKS]:
            return f"{self.folder} was made before a change to its {' and '.join(changed)}"
        return f"{self.folder} {EDITED} {' and '.join(edited)}" if edited and not record.get(VOUCHED) else None

    @contextmanager
    def open(self, **inputs: Any) -> Iterator[Path]:
        """`inputs` are fingerprints of the content that the work reads."""

        def record() -> None:
            path = self.folder / STAGE_FILE
            refuse_conflicts([self], inputs)
            before = read_current(path) if path.exists() else {"settings": self.settings, **provenance()}
            known = before.get("inputs", {})
            if vouched := before.pop(VOUCHED, False):
                before["settings"] |= {CODE: self.settings.get(CODE, {})}
            if not path.exists() or vouched or inputs.keys() - known.keys():  # so that a change from now on shows
                write_document(path, {"format": SETTINGS_FORMAT, **before, "inputs": known | inputs})

        with _in_turn(self.folder / ".stage.lock"):
            hosts.on_leader(record)
            yield self.folder


def refuse_conflicts(stages: Iterable[Stage], inputs: Mapping[str, Any] | None = None) -> None:
    """Names every folder that is in the way, so that one deletion is enough."""
    conflicts = {stage.folder: (stage, found) for stage in stages if (found := stage.conflict(inputs))}
    for stage, finding in conflicts.values():
        others = "" if stage.whole_output else ": the other stages are kept"
        keep = f" If the edit cannot have changed one, keep it: `innerspeech vouch {stage.folder}`."
        raise InputError(
            f"{finding}. Put that back as it was, use another output folder, "
            f"or delete {' and '.join(map(str, conflicts))} to do that work again{others}.{keep * (EDITED in finding)}"
        )


def way_to_redo(folder: Path) -> str:
    """Advice for work in `folder`, or in a folder directly within a stage, that has to be done with other settings."""
    stage = folder.parent if (folder.parent / STAGE_FILE).exists() and not (folder / STAGE_FILE).exists() else folder
    return f"Delete {stage}, which keeps any other stages,"


@dataclass(frozen=True)
class Workspace:
    root: Path
    shared: bool = False
    """Name each stage after its settings too, so that many experiments can share the folder and its stages."""

    def stage(self, name: str, **settings: Any) -> Stage:
        """Without a name, the stage is the whole workspace."""
        folder = self.root / (f"{name}-{fingerprint(settings)}" if self.shared else name)
        return Stage(folder, to_json(settings), whole_output=not name)
