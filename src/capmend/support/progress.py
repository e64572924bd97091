"""Progress and time left, on standard error: a bar on a terminal, and a line a minute in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_EVERY = 60.0  # seconds

BILLS: list[int] = []  # the tokens of each request that a server has answered, until a run collects them


class Meter:
    def __init__(self, label: str, total: int, *, done: int = 0, shown: bool = True) -> None:
        self.label, self.total, self.done, self.first = label, total, done, done
        self.started = self.logged = time.monotonic()
        self.logs = shown and not sys.stderr.isatty()
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=self.logs or not shown,
        )
        self.task = self.bar.add_task(label, total=total, completed=done)

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def advance(self, count: int = 1) -> None:
        self.done += count
        self.bar.advance(self.task, count)
        now = time.monotonic()
        if self.logs and count and now - self.logged > LOG_EVERY:
            self.logged = now
            left = (now - self.started) / (self.done - self.first) * (self.total - self.done)
            line = f"{self.label}: {self.done}/{self.total}, {timedelta(seconds=round(left))} left"
            print(line, file=sys.stderr, flush=True)
