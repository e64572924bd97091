"""What `caption` and `edit` have in common: from rows to a summary and an exit status."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer
from rich.console import Console

from capmend import pipeline
from capmend.cli.display import RunMeter, duration, show, warn
from capmend.errors import CapmendError
from capmend.formats import Dataset, Destination, Row
from capmend.runs.cluster import Cluster
from capmend.runs.inputs import counted
from capmend.runs.journal import Journal, digest
from capmend.runs.output import Output
from capmend.runs.run import Engine, Result, run
from capmend.runs.tasks import Task
from capmend.runs.worker import NOT_FOUND, Plan, work_here
from capmend.support.machine import features_folder


@dataclass(frozen=True)
class Loader:
    """The arguments of `capmend.load`. Each worker calls it for itself."""

    models: list[Path] | None
    device: str
    encoder: str | None
    exact: bool
    features: Path | None

    def __post_init__(self) -> None:
        models = [("--model", folder) for folder in self.models or () if folder != Path("starter")]
        for option, folder in (*models, ("--features", self.features)):
            if folder and not folder.is_dir():
                raise CapmendError(f"{option} {folder}: no such folder")

    def __call__(self) -> Any:
        return pipeline.load(
            self.models, device=self.device, encoder=self.encoder, exact=self.exact, features=self.features
        )


def execute(
    task: Task, source: Dataset, destination: Destination, loader: Loader, *, ray: bool, workers: int | None
) -> None:
    if workers and not ray:
        raise typer.BadParameter("it needs --engine ray", param_hint="--workers")
    started = time.monotonic()
    output = Output(task, source, destination, sharded=ray)
    rows = output.wanted()
    engine: Engine = Cluster(len(rows), workers, gpus=loader.device != "cpu") if ray else work_here
    for line in (*source.notes, *source.problems):
        warn(line)
    if not rows:
        raise typer.Exit(3 if source.problems else 0)

    plan = Plan(task, loader, imported=loader.features is not None)
    name = digest(task, loader, source.path.resolve())
    tally = _Tally(task)
    with closing(Journal(features_folder() / "journal.sqlite", name)) as journal:
        try:
            _follow(run(rows, plan, journal, engine, in_place=output.in_place), output, tally, len(rows))
            report = output.finish()
        except (CapmendError, OSError, KeyboardInterrupt) as error:
            if tally.done and not isinstance(error, BrokenPipeError):
                warn(f"Stopped after {tally.done:,} of {len(rows):,}. Repeat the command to go on.")
            raise
        partial = bool(tally.failed or source.problems or report.problems)
        if not partial and not destination.dry_run:
            journal.forget()

    summary = tally.summary(time.monotonic() - started)
    if passed_over := len(source.problems) + len(report.problems):
        summary.append(f"{passed_over:,} passed over in reading or writing, as named above.")
    for line in (*report.problems, *summary, *filter(None, report.summary().split("\n"))):
        warn(line)
    raise typer.Exit(1 if not tally.done else 3 if partial else 0)


def _follow(batches: Iterator[list[Result]], output: Output, tally: "_Tally", total: int) -> None:
    """Hand each batch to the output or the terminal, and name what failed."""
    editing = output.task.name == "edit"
    readable = output.streams and output.destination.format is None and sys.stdout.isatty()
    console = Console()
    with RunMeter("Mending" if editing else "Captioning", total) as meter:
        for batch in batches:
            with meter.hidden():
                for result in batch:
                    tally.count(result)
                    if readable and result.row and not result.error:
                        show(result.row, console, edited=editing)
                if not readable:
                    output.add(batch)
            (meter.skip if any(result.reused for result in batch) else meter.advance)(len(batch))


class _Tally:
    def __init__(self, task: Task) -> None:
        self.editing = task.name == "edit"
        self.done = self.reused = 0
        self.fates: Counter[str] = Counter()
        self.failed: dict[tuple[str, str], int] = {}  # rows, by image and cause

    def count(self, result: Result) -> None:
        if result.error or result.row is None:
            failure = result.file_name, result.error
            if failure not in self.failed:
                warn(": ".join(failure))
            self.failed[failure] = self.failed.get(failure, 0) + 1
            return
        self.done += 1
        self.reused += result.reused
        if self.editing:
            self.fates[_fate(result.row)] += 1

    def summary(self, seconds: float) -> list[str]:
        noun = ("caption" if self.editing else "image") + "s" * (self.done != 1)
        line = f"{'Checked' if self.editing else 'Captioned'} {self.done:,} {noun} in {duration(seconds)}"
        if self.reused:
            line += f" ({self.reused:,} from an earlier run)"
        if self.fates:
            line += ": " + ", ".join(f"{count:,} {fate}" for fate, count in sorted(self.fates.items()))
        missing = [
            name for (name, cause), rows in self.failed.items() if cause == NOT_FOUND for _ in range(rows)
        ]
        others = [name for name, cause in self.failed if cause != NOT_FOUND]
        lines = [line + "."]
        if missing:
            lines.append(
                counted("Captions without an image" if self.editing else "Images not found", missing)
            )
        if others:
            lines.append(counted("Failed", others))
        return lines


def _fate(row: Row) -> str:
    if row.extra["flagged"]:
        return "flagged as wholly wrong"
    if not row.extra["original"].strip():
        return "written afresh"
    return "mended" if row.extra["edits"] else "left as they were"
