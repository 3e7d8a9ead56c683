"""A run's folder: its lock, its stages, and the record of what made each."""

import hashlib
import json
import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import jax

from ...data.errors import InputError
from ...data.files import read_document, write_document
from ..config.settings import differences, to_json
from . import hosts

STAGE_FILE = "stage.json"
PACKAGES = ("innerspeech", "jax", "jaxlib", "flax", "optax", "rlax", "orbax-checkpoint", "numpy")


def _commit() -> str | None:
    """The checkout's commit, marked if its code has changes. None when installed from a wheel."""
    checkout = Path(__file__).resolve().parents[2]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    device = jax.devices()[0]
    accelerators = "" if device.platform == "cpu" else f"{jax.device_count()} × {device.device_kind}, "
    # Virtual machines give several generations one name, and the vector width sets their speed and rounding apart.
    flags = {flag for line in lines if line.startswith("flags") for flag in line.split()}
    vectors = " (AVX-512)" if "avx512f" in flags else " (AVX2)" if "avx2" in flags else ""
    return f"{accelerators}{cores} {'core' if cores == 1 else 'cores'} of {name}{vectors}"


def provenance() -> dict[str, Any]:
    return {
        "command": shlex.join(["innerspeech", *sys.argv[1:]]),
        "commit": _commit(),
        "hardware": hardware(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
    }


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


def stored(path: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The document at `path`, computed first if it is not there."""
    with _in_turn(path.with_name(f".{path.name}.lock")):
        if lacks(path):
            content = compute()
            hosts.on_leader(lambda: write_document(path, content))
    return read_document(path)


@dataclass(frozen=True)
class Stage:
    """A folder whose content follows from `settings` alone, which is what makes it safe to reuse."""

    folder: Path
    settings: dict[str, Any]

    def check(self) -> None:
        if (self.folder / STAGE_FILE).exists():
            before = read_document(self.folder / STAGE_FILE, "settings")["settings"]
            if changes := differences(before, self.settings):
                raise InputError(
                    f"{self.folder} was made with other settings: {'; '.join(changes)}. "
                    "Restore them, or use another --out."
                )

    @contextmanager
    def open(self) -> Iterator[Path]:
        def record() -> None:
            self.check()
            if not (self.folder / STAGE_FILE).exists():
                write_document(self.folder / STAGE_FILE, {"settings": self.settings, **provenance()})

        with _in_turn(self.folder / ".stage.lock"):
            hosts.on_leader(record)
            yield self.folder


@dataclass(frozen=True)
class Workspace:
    root: Path
    shared: bool = False
    """Name each stage after its settings too, so that many experiments can share the folder and its stages."""

    def stage(self, name: str, **settings: Any) -> Stage:
        settings = to_json(settings)
        if self.shared:
            name += "-" + hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:10]
        return Stage(self.root / name, settings)
