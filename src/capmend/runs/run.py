"""Rows in, results out, in order, with the journal between them and an engine."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from capmend.formats.records import Row
from capmend.runs.journal import Answer, Journal, digest
from capmend.runs.worker import Job, Outcome, Plan, work_here

Engine = Callable[[Plan, Iterable[Job]], Iterator[list[Outcome]]]


class Result(NamedTuple):
    file_name: str
    row: Row | None  # for the output
    error: str
    reused: bool


def run(
    rows: Sequence[Row], plan: Plan, journal: Journal, engine: Engine = work_here, *, in_place: bool = False
) -> Iterator[list[Result]]:
    """Batches of results. Each is in the journal before it is handed on.

    `in_place` says that the output replaces the input, so a stopped run may have replaced part of it.
    """
    jobs = (Job(row, _valid(journal.get(place), row, in_place)) for place, row in _places(rows))
    remaining = _places(rows)
    for outcomes in engine(plan, jobs):
        batch = [(*next(remaining), outcome) for outcome in outcomes]
        journal.put((place, got.answer) for place, _, got in batch if got.answer and not got.reused)
        yield [
            Result(
                row.file_name,
                plan.task.answered(row, answer.columns) if answer else plan.task.failed(row, error),
                error,
                reused,
            )
            for _, row, (answer, error, reused) in batch
        ]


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
