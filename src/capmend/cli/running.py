"""What `caption`, `check` and `edit` have in common: from rows to a summary and an exit status."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import typer
from rich.console import Console

from capmend.cli.display import show, show_worst_first
from capmend.cli.run_options import Loader, Reading, Scaling
from capmend.cli.tally import Tally
from capmend.errors import CapmendError
from capmend.formats import Destination
from capmend.formats.reading import no_garbage_collection
from capmend.runs.cluster import Cluster
from capmend.runs.inputs import captions_to_edit, images_to_caption
from capmend.runs.journal import Journal, digest
from capmend.runs.output import Output
from capmend.runs.redo import missing_or_flagged
from capmend.runs.run import Result, run, run_text_only
from capmend.runs.tasks import Task
from capmend.runs.worker import Plan, work_here
from capmend.support.machine import features_folder
from capmend.support.messages import warn
from capmend.support.progress import meter

DOING = {"caption": "Captioning", "check": "Checking", "edit": "Mending"}


def execute(
    task: Task,
    paths: list[Path],
    reading: Reading,
    destination: Destination,
    loader: Loader,
    scaling: Scaling,
    *,
    redo: bool = False,
    fail_above: float | None = None,
) -> None:
    started = time.monotonic()
    options = reading.read_options(find_images=loader.features is None and not task.text_only)
    if task.name == "caption":
        source = images_to_caption(paths, options, reading.split, destination, redo=redo)
    else:
        source = captions_to_edit(paths, options, reading.split, checking=task.name == "check")
    output = Output(task, source, destination, sharded=scaling.on_ray, redo=redo)
    rows = output.wanted(missing_or_flagged(source, loader) if redo else source.rows)
    engine = Cluster(len(rows), scaling.workers, gpus=loader.device != "cpu") if scaling.on_ray else work_here
    warn(*source.notes, *source.problems)
    if not rows:
        output.finish(paths)
        raise typer.Exit(3 if source.problems else 0)

    tally = Tally(task)
    if task.text_only:
        with no_garbage_collection():
            _follow(run_text_only(rows, task), output, tally, len(rows))
            report = output.finish(paths)
    else:
        plan = Plan(task, loader, imported=loader.features is not None)
        name = digest(task, loader, source.path.resolve())
        with closing(Journal(features_folder() / "journal.sqlite", name)) as journal:
            try:
                _follow(run(rows, plan, journal, engine, in_place=output.in_place), output, tally, len(rows))
                report = output.finish(paths)
            except (CapmendError, OSError, KeyboardInterrupt) as error:
                if tally.done and not isinstance(error, BrokenPipeError):
                    warn(f"Stopped after {tally.done:,} of {len(rows):,}. Repeat the command to go on.")
                raise
            if not (tally.failed or source.problems or report.problems or destination.dry_run):
                journal.forget()

    summary = tally.summary(time.monotonic() - started)
    if passed_over := len(source.problems) + len(report.problems):
        summary.append(f"{passed_over:,} passed over in reading or writing, as named above.")
    warn(*report.problems, *summary, *report.summary().split("\n"))
    if fail_above is not None and (excess := tally.excess(fail_above)):
        warn(excess)
        raise typer.Exit(4)
    unchecked = tally.unchecked or (fail_above is not None and tally.partly_checked)
    raise typer.Exit(1 if not tally.done else 3 if tally.failed or passed_over or unchecked else 0)


def _follow(batches: Iterator[list[Result]], output: Output, tally: Tally, total: int) -> None:
    """Hand each batch to the output or the terminal, and name what failed."""
    task = output.task.name
    console, checked = Console(), []
    with meter(DOING[task], total) as bar:
        for batch in batches:
            with bar.external_write_mode():
                for result in batch:
                    tally.count(result)
                rows = [result.row for result in batch if result.row and not result.error]
                if not output.on_terminal:
                    output.add(batch)
                elif task == "check":
                    checked += rows
                else:
                    for row in rows:
                        show(row, console, edited=task == "edit")
            bar.initial += sum(result.reused for result in batch)
            bar.update(len(batch))
    show_worst_first(checked, console)
