"""Rows in, results out, in order, with the journal between them and an engine."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from capmend.formats.records import Row
from capmend.runs.duplicates import peers
from capmend.runs.journal import Answer, Journal, digest
from capmend.runs.tasks import Task, text_findings
from capmend.runs.worker import Job, Outcome, Plan, work_here

TEXT_BATCH = 2048  # rows of `check --text-only` that are written at once

Engine = Callable[[Plan, Iterable[Job]], Iterator[list[Outcome]]]


class Result(NamedTuple):
    given: Row
    row: Row | None  # for the output
    error: str
    reused: bool
    bills: tuple[int, ...] = ()


def run(
    rows: Sequence[Row], plan: Plan, journal: Journal, engine: Engine = work_here, *, in_place: bool = False
) -> Iterator[list[Result]]:
    """Batches of results. Each is in the journal before it is handed on.

    `in_place` says that the output replaces the input, so a stopped run may have replaced part of it.
    """
    jobs = (
        Job(row, _valid(journal.get(place), row, in_place), others)
        for (place, row), others in zip(_places(rows), peers(rows), strict=True)
    )
    remaining = _places(rows)
    for outcomes in engine(plan, jobs):
        batch = [(*next(remaining), outcome) for outcome in outcomes]
        journal.put((place, got.answer) for place, _, got in batch if got.answer and not got.reused)
        yield [
            Result(row, _row(plan.task, row, got), got.error, got.reused, got.bills) for _, row, got in batch
        ]


def run_text_only(rows: Sequence[Row], task: Task) -> Iterator[list[Result]]:
    """The rules need no model, and are quicker than the journal."""
    for start in range(0, len(rows), TEXT_BATCH):
        yield [
            Result(row, task.answered(row, text_findings(row.caption)), "", False)
            for row in rows[start : start + TEXT_BATCH]
        ]


def _row(task: Task, row: Row, outcome: Outcome) -> Row | None:
    if not outcome.answer:
        return task.failed(row, outcome.error)
    columns = outcome.answer.columns
    return task.answered(row, task.as_duplicate(columns, outcome.duplicate) if outcome.duplicate else columns)


def _places(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """A name for each row that stays the same when other images come and go."""
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row.file_name] += 1
        yield digest(row.file_name, counts[row.file_name]), row


def _valid(known: Answer | None, row: Row, in_place: bool) -> Answer | None:
    if known is None or known.caption == row.caption:
        return known
    already_written = in_place and (row.caption or "").split() == known.columns["caption"].split()
    return known if already_written else None
