"""A run's folder: its lock, its stages, and the record of what made each."""

import itertools
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import filelock

from ...agents.config import RETIRED
from ...data.errors import InputError, advise_deleting_if_damaged
from ...data.files import SETTINGS_FORMAT, read_document, well_formed, write_document
from ..config.checks import CODE
from ..config.settings import differences, fingerprint, flatten, to_json
from ..config.stored import STAGE_FILE, read_settings, record_of
from . import hosts
from .progress import say
from .provenance import provenance

VOUCHED, DATA, RESTARTS = "vouched", "data", "restarts"
UPDATES = "agent.optimizer.updates"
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


class Saved(Protocol):
    """Something that is whole once its card is there."""

    @classmethod
    def card_path(cls, folder: Path) -> Path: ...

    @classmethod
    def load(cls, folder: Path) -> Self: ...

    def save(self, folder: Path) -> None: ...


Model = TypeVar("Model", bound=Saved)


@dataclass(frozen=True)
class Stage:
    """A folder whose content follows from its settings and its inputs alone, which is what makes it safe to reuse."""

    folder: Path
    settings: dict[str, Any]
    whole_output: bool = False
    """The folder is the one that the user named, rather than a part of it."""
    data: str | None = None
    """A fingerprint of the user's data, if the stage follows them. Its work is then set aside when they change."""

    def _is_outdated(self, record: Mapping[str, Any]) -> bool:
        return self.data is not None and record.get("inputs", {}).get(DATA, self.data) != self.data

    def _fewer_updates(self, record: Mapping[str, Any]) -> int | None:
        """Those of the training in the folder, if it follows its data and is now to go on for longer."""
        before, now = (dict(flatten(settings)).get(UPDATES, 0) for settings in (record["settings"], self.settings))
        return before if self.data is not None and 0 < before < now else None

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
            record = read_settings(path, "settings")
            with well_formed(path):
                if self._is_outdated(record):
                    return None
                settings = differences(record["settings"], self.settings | {CODE: {}})
                settings = [each for each in settings if not (each.startswith(UPDATES) and self._fewer_updates(record))]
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

    def _spare_folder(self) -> Path:
        folders = (self.folder.with_name(f"{self.folder.name}-{number}") for number in itertools.count(1))
        return next(folder for folder in folders if not folder.exists())

    def _follow(self) -> None:
        """Makes room for other data or for more updates. What was made before is kept in a numbered folder."""
        record, card = record_of(self.folder), self.folder / "agent.json"
        if self._is_outdated(record):
            self.folder.rename(spare := self._spare_folder())
            say(f"The data have changed, so {self.folder} is made anew. The earlier one is now {spare}.")
        elif updates := self._fewer_updates(record):
            if card.exists():
                shutil.copytree(self.folder, spare := self._spare_folder())
                card.unlink()
                say(f"Training goes on from update {updates:,}. The agent as it was then is now {spare}.")
            longer = {"settings": self.settings, RESTARTS: [*record.get(RESTARTS, ()), updates]}
            write_document(self.folder / STAGE_FILE, {"format": SETTINGS_FORMAT, **record, **longer})

    def record(self, **inputs: Any) -> None:
        """Notes what the folder is made of, unless it holds other work. One host calls this."""
        refuse_conflicts([self], inputs)
        if self.data is not None:
            self._follow()
            inputs[DATA] = self.data
        path = self.folder / STAGE_FILE
        before = read_settings(path) if path.exists() else {"settings": self.settings, **provenance()}
        known = before.get("inputs", {})
        if vouched := before.pop(VOUCHED, False):
            before["settings"] |= {CODE: self.settings.get(CODE, {})}
        if not path.exists() or vouched or inputs.keys() - known.keys():  # so that a change from now on shows
            write_document(path, {"format": SETTINGS_FORMAT, **before, "inputs": known | inputs})

    @contextmanager
    def open(self, **inputs: Any) -> Iterator[Path]:
        """`inputs` are fingerprints of the content that the work reads."""
        # A folder that may be set aside cannot hold an open file on Windows, and its run's own lock guards it.
        with nullcontext() if self.data else _in_turn(self.folder / ".stage.lock"):
            hosts.on_leader(lambda: self.record(**inputs))
            yield self.folder

    def model(self, kind: type[Model], make: Callable[[Path], Model], **inputs: Any) -> Model:
        """The model in the folder. If there is none yet, every host takes part in `make`, and one stores it."""
        with self.open(**inputs) as folder:
            if lacks(kind.card_path(folder)):
                model = make(folder)
                hosts.on_leader(lambda: model.save(folder))
            return kind.load(folder)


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
    data: str | None = None
    """A fingerprint of the user's data, for stages that follow them."""

    def stage(self, name: str, **settings: Any) -> Stage:
        """Without a name, the stage is the whole workspace."""
        folder = self.root / (f"{name}-{fingerprint(settings)}" if self.shared else name)
        return Stage(folder, to_json(settings), not name, self.data)
