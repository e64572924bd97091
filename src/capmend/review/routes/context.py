"""What every route is given: the review that this server runs."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from capmend.checking.judge import THRESHOLD
from capmend.errors import CapmendError
from capmend.formats import WriteReport
from capmend.formats.source import can_save
from capmend.review import schemas
from capmend.review.background import BackgroundCheck
from capmend.review.entries import Entry
from capmend.review.model_host import ModelHost, ModelUnavailable, cause
from capmend.review.session import Session
from capmend.review.taught import Teacher
from capmend.review.wording import problems
from capmend.runs.origin import origin_of

if TYPE_CHECKING:
    from capmend.pipeline.model import Model

T = TypeVar("T")
BINARY = {"schema": {"type": "string", "format": "binary"}}


class Review:
    def __init__(self, session: Session, host: ModelHost) -> None:
        self.session, self.host = session, host
        self.background = BackgroundCheck(session, host)
        self.teacher = Teacher(session, host)
        self.saves: list[WriteReport] = []  # to the source, since this start

    @cached_property
    def can_save(self) -> bool:
        return bool(origin_of(self.session.dataset.path)) or can_save(self.session.dataset)

    def entry(self, id: str) -> Entry:
        if id not in self.session.by_id:
            raise HTTPException(404, "there is no such row; if the caption file has changed, reload the page")
        return self.session.by_id[id]

    def rows(self, entries: list[Entry]) -> list[schemas.ReviewRow]:
        with self.session.lock:  # or a check could land between two fields of a row
            return list(map(schemas.ReviewRow.of, entries))

    def ask(self, question: Callable[["Model"], list[T]]) -> T:
        """The model's answer about one image."""
        try:
            return self.host.ask(question)[0]
        except ModelUnavailable:
            raise
        except CapmendError as error:
            raise CapmendError(cause(error)) from error

    def summary(self) -> schemas.Summary:
        session = self.session
        checking = schemas.Checking.model_validate(self.background, from_attributes=True)
        with session.lock:
            return schemas.Summary(
                name=session.source.resolve().name,
                revision=session.revision,
                counts={name: session.counts[name] for name in ("open", "accepted", "retyped", "rejected")},
                can_undo=bool(session.history),
                can_redo=bool(session.undone),
                detached=session.detached,
                passed_over=problems(session.dataset.problems),
                decisions_file=str(session.ledger.path),
                model_folder=str(self.host.folder) if self.host.enabled else None,
                checking=checking,
                track_record=schemas.TrackRecord(
                    judged=session.labels.total(),
                    right=sum(count for label, count in session.labels.items() if label.false),
                    threshold=THRESHOLD if session.threshold is None else session.threshold,
                    default_threshold=THRESHOLD,
                ),
                can_save_to_source=self.can_save,
            )


async def _review(request: Request) -> Review:
    return request.app.state.review


Current = Annotated[Review, Depends(_review)]
