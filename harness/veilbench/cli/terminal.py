"""Messages and the progress bar. Users' text is never read as markup."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from veilbench.core.messages import log

if TYPE_CHECKING:
    from veilbench.workflow.running import Tally

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_LINE_EVERY = 30


def say(text: str, style: str | None = None) -> None:
    """Print a line unwrapped, so that a path in it can be copied."""
    out.print(text, style=style, soft_wrap=True)


def complain(text: str) -> None:
    err.print(f"error: {text}", style="red", soft_wrap=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            say(record.getMessage())
        else:
            # On a terminal both streams show alike, and `out` knows how to print above the bar.
            (out if out.is_terminal else err).print(f"warning: {record.getMessage()}", style="yellow", soft_wrap=True)


def show_messages() -> None:
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.INFO)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class _Clock:
    """Estimates the time left from the work done since the first trial ended, which leaves start-up out."""

    def __init__(self) -> None:
        self._start: tuple[float, Tally] | None = None
        self._first: tuple[float, Tally] | None = None

    def describe(self, now: "Tally") -> str:
        self._start = self._start or (time.monotonic(), now)
        if now.done == now.total:
            return f"{now.done}/{now.total} trials in {duration(time.monotonic() - self._start[0])}"
        if self._first is None and now.done > self._start[1].done:
            self._first = (time.monotonic(), now)
        since, then = self._first if self._first and now.done >= self._first[1].done + 10 else self._start
        left = "estimating the time"
        if (work := then.work_left - now.work_left) > 0:
            left = f"about {duration((time.monotonic() - since) * now.work_left / work)} left"
        return f"{now.done}/{now.total} trials, {left}"


@contextmanager
def progress_bar() -> Iterator[Callable[["Tally"], None]]:
    """One bar on a terminal; in a log, a line now and then."""
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    bar = Bar(BarColumn(), TextColumn("{task.description}"), console=out, auto_refresh=False)
    task, clock, printed = bar.add_task(""), _Clock(), -float("inf")

    def watch(now: "Tally") -> None:
        nonlocal printed
        text, finished = clock.describe(now), now.done == now.total
        if out.is_terminal:
            bar.update(task, description=text, completed=now.done, total=now.total)
            if printed < float("inf"):
                bar.start()
                bar.refresh()
            if finished:
                bar.stop()
                printed = float("inf")
        elif printed < float("inf") and (finished or time.monotonic() - printed >= _LINE_EVERY):
            say(text)
            printed = float("inf") if finished else time.monotonic()

    try:
        yield watch
    finally:
        if bar.live.is_started:
            bar.stop()
