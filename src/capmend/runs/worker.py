"""One process's work: see each image once, and ask the model for whatever the journal lacks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby, islice, tee
from typing import TYPE_CHECKING, Any, NamedTuple

from capmend.checking.rules import KINDS
from capmend.errors import CapmendError, ResourceError
from capmend.formats.records import Row
from capmend.runs.duplicates import Peers, shared, shifted
from capmend.runs.journal import Answer, digest
from capmend.runs.tasks import Columns, Task
from capmend.support.progress import BILLS

if TYPE_CHECKING:
    from capmend.pipeline.model import Model
    from capmend.vision.features import Features

BATCH = 32  # rows; they are cut at the same places however often a run is stopped, and wherever it runs
NOT_FOUND = "image not found"


class Job(NamedTuple):
    row: Row
    known: Answer | None  # from the journal; it holds only if its key still does
    peers: Peers = Peers()


class Outcome(NamedTuple):
    answer: Answer | None = None
    error: str = ""
    reused: bool = False
    duplicate: str | None = None  # its reason; it depends on other rows, so the journal does not keep it
    bills: tuple[int, ...] = ()  # of its whole batch, on the first


@dataclass(frozen=True)
class Plan:
    """All that a worker needs. Picklable."""

    task: Task
    load: Callable[[], "Model"]
    imported: bool = False  # features are found by a row's name, so it needs no image


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.model = plan.load()
        plan.task.ask(self.model, [], [])  # options that no image can meet are refused here, once
        self.identity = (version("capmend"), self.model.identity, plan.task)

    def work(self, jobs: Iterable[Job]) -> Iterator[list[Outcome]]:
        """An outcome for each job, in order, a batch at a time."""
        stream = self._see(jobs)
        while batch := list(islice(stream, BATCH)):
            first, *rest = self._answer(batch)
            yield [first._replace(bills=tuple(BILLS.pop() for _ in range(len(BILLS)))), *rest]

    def _see(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, "Features | CapmendError"]]:
        """One stream serves the whole run, so images are read ahead. Neighbours share their image's turn."""

        def source(group: list[Job]) -> Any:
            return group[0].row if self.plan.imported else group[0].row.image

        groups = groupby(jobs, lambda job: (job.row.file_name, job.row.image_id, job.row.image))
        ahead, behind = tee(list(group) for _, group in groups)
        stream = iter(self.model.see(image for image in map(source, ahead) if image is not None))
        for group in behind:
            seen = CapmendError(NOT_FOUND) if source(group) is None else next(stream)
            for job in group:
                yield job, seen

    def _answer(self, batch: list[tuple[Job, "Features | CapmendError"]]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        waiting: dict[int, tuple[Features, Row]] = {}
        for index, ((row, known, _), seen) in enumerate(batch):
            if isinstance(seen, CapmendError):
                outcomes[index] = Outcome(error=str(seen))
            elif known and known.key == self._key(seen):
                outcomes[index] = Outcome(known, reused=True)
            else:
                waiting[index] = seen, row
        for (index, (seen, row)), said in zip(waiting.items(), self._ask([*waiting.values()]), strict=True):
            if isinstance(said, CapmendError):
                outcomes[index] = Outcome(error=str(said))
            else:
                outcomes[index] = Outcome(Answer(self._key(seen), row.caption, said))
        return [self._compared(job, seen, outcomes[index]) for index, (job, seen) in enumerate(batch)]

    def _compared(self, job: Job, seen: "Features | CapmendError", outcome: Outcome) -> Outcome:
        """Look for a duplicate. Only a caption with a doubted claim is tried on its neighbours' images."""
        if self.plan.task.name == "caption" or not outcome.answer or isinstance(seen, CapmendError):
            return outcome
        doubted = [claim for claim in outcome.answer.columns["claims"] if claim["doubted"]]
        if any(claim["kind"] in KINDS and not claim["fix"] for claim in doubted):  # as for a repeated refusal
            return outcome
        reason = shared(self.model, seen, job.peers.twins)
        if doubted and not reason:
            reason = shifted(self.model, seen, job.row.caption or "", job.peers.neighbours)
        return outcome._replace(duplicate=reason)

    def _key(self, seen: "Features") -> str:
        return digest(self.identity, seen.key)

    def _ask(self, pairs: list[tuple["Features", Row]]) -> list[Columns | CapmendError]:
        """A batch that the model refuses is halved until the rows at fault stand alone."""
        if not pairs:
            return []
        try:
            return [*self.plan.task.ask(self.model, [seen for seen, _ in pairs], [row for _, row in pairs])]
        except ResourceError:  # no row is at fault
            raise
        except CapmendError as error:
            half = len(pairs) // 2
            return self._ask(pairs[:half]) + self._ask(pairs[half:]) if half else [error]


def work_here(plan: Plan, jobs: Iterable[Job]) -> Iterator[list[Outcome]]:
    """The engine of one process."""
    yield from Worker(plan).work(jobs)
