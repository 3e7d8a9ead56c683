"""Progress and time left, on standard error: a live bar in a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn

from .overlap import is_called_off

LOG_SECONDS = 8

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
_columns = (
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TextColumn("{task.fields[status]}", markup=False),
)
_bars, _changing = Progress(*_columns, console=console, transient=True), threading.Lock()


def say(message: str) -> None:
    console.print(message)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def _bar(label: str, total: int, done: int) -> Iterator[TaskID]:
    """Work that goes on side by side shares one display."""
    with _changing:
        task = _bars.add_task(label, total=total, completed=done, status="starting")
        if console.is_terminal:
            _bars.start()
    try:
        yield task
    finally:
        with _changing:
            _bars.remove_task(task)
            if console.is_terminal and not _bars.tasks:
                _bars.stop()


@contextmanager
def progress(label: str, total: int, done: int = 0, stops: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount, note="")`. Time left is reckoned from the first advance, so past compilation.

    If it `stops`, an advance ends work that has been called off.
    """
    started, status, ended = time.monotonic(), "starting", threading.Event()
    first: tuple[float, int] | None = None

    def log() -> None:
        """From a thread of its own, so that a long compilation is not silent."""
        while not ended.wait(LOG_SECONDS):
            say(f"{label}: {status}")

    with _bar(label, total, done) as task:

        def advance(amount: int, note: str = "") -> None:
            nonlocal done, first, status
            if stops and is_called_off():
                raise KeyboardInterrupt
            done, now = done + amount, time.monotonic()
            first, parts = first or (now, done), [f"{done:,}/{total:,}"]
            if done > first[1]:
                parts.append(f"{clock((total - done) * (now - first[0]) / (done - first[1]))} left")
            status = ", ".join(filter(None, [*parts, note]))
            _bars.update(task, completed=done, status=status)

        if not console.is_terminal:
            threading.Thread(target=log, daemon=True).start()
        try:
            yield advance
        finally:
            ended.set()
    say(f"{label}: done in {clock(time.monotonic() - started)}")
