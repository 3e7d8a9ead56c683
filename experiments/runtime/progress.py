"""Progress and time left, on standard error: a live bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

LOG_SECONDS = 20

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount, note="")`. Time left is reckoned from the first advance, so past compilation."""
    started = logged = time.monotonic()
    first: tuple[float, int] | None = None
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total, completed=done, status="starting")

        def advance(amount: int, note: str = "") -> None:
            nonlocal done, first, logged
            done, now = done + amount, time.monotonic()
            first = first or (now, done)
            status = f"{done:,}/{total:,}"
            if done > first[1]:
                status += f", {clock((total - done) * (now - first[0]) / (done - first[1]))} left"
            status += f", {note}" if note else ""
            bar.update(task, completed=done, status=status)
            if not console.is_terminal and now - logged > LOG_SECONDS:
                logged = now
                say(f"{label}: {status}")

        yield advance
    say(f"{label}: done in {clock(time.monotonic() - started)}")
