"""The JSON API."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from capmend.errors import CapmendError
from capmend.formats import Destination, ImageSource
from capmend.formats.destination import TABLES
from capmend.results import Caption, Edited
from capmend.review import export, schemas
from capmend.review.checker import Checker
from capmend.review.entries import Entry
from capmend.review.guard import MAX_UPLOAD
from capmend.review.model_host import ModelHost, ModelUnavailable, cause
from capmend.review.session import Session
from capmend.text.english import FUNCTION_WORDS
from capmend.vision.images import decode_image

if TYPE_CHECKING:
    from capmend.pipeline.core import Pipeline

T = TypeVar("T")
_SIDES = {"small": 160, "large": 1400}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": _BINARY}}}}
_UPLOAD = {
    "requestBody": {
        "description": f"The image file's bytes, up to {MAX_UPLOAD // 2**20} MB.",
        "required": True,
        "content": {"application/octet-stream": _BINARY},
    }
}


@dataclass(frozen=True)
class Review:
    session: Session
    keeper: ModelHost
    checker: Checker

    def entry(self, id: str) -> Entry:
        if id not in self.session.by_id:
            raise HTTPException(404, "there is no such row; if the caption file has changed, reload the page")
        return self.session.by_id[id]

    def image(self, id: str) -> ImageSource:
        if (image := self.entry(id).row.image) is None:
            raise HTTPException(404, "the image was not found")
        return image


async def _review(request: Request) -> Review:
    return request.app.state.review


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the image's bytes as the whole body, not as a form")
    return await request.body()


Current = Annotated[Review, Depends(_review)]
Upload = Annotated[bytes, Depends(_upload)]

router = APIRouter(
    prefix="/api",
    responses={"default": {"model": schemas.Problem, "description": "The request was refused, or failed."}},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/summary", tags=["rows"])
def get_summary(review: Current) -> schemas.Summary:
    """How far the review and the background check have come."""
    session, checker = review.session, review.checker
    return schemas.Summary(
        name=session.source.resolve().name,
        counts={status: session.counts[status] for status in ("open", "accepted", "retyped", "rejected")},
        can_undo=session.can_undo,
        detached=session.detached,
        decisions_file=str(session.ledger.path),
        model_folder=str(review.keeper.folder) if review.keeper.enabled else None,
        checking=schemas.Checking.model_validate(checker, from_attributes=True),
    )


@router.get("/rows", tags=["rows"])
def list_rows(review: Current, query: Annotated[schemas.RowQuery, Query()]) -> schemas.Rows:
    """A page of the rows that match, worst first unless `order` says otherwise."""
    after = review.entry(query.after) if query.after else None
    page = review.session.page(query, query.order, after, query.limit)
    return schemas.Rows(rows=list(map(schemas.Row.of, page.entries)), total=page.total, more=page.more)


@router.get("/rows/{id}", tags=["rows"])
def get_row(review: Current, id: str) -> schemas.Row:
    """One row, as it stands now."""
    return schemas.Row.of(review.entry(id))


@router.get("/rows/{id}/image", tags=["rows"], **_JPEG)
def get_image(review: Current, id: str, size: Literal["small", "large"] = "large") -> Response:
    """The row's image, upright and as a JPEG, whatever its own format."""
    image = decode_image(review.image(id).read_bytes(), at_least=_SIDES[size])
    image.thumbnail((_SIDES[size], _SIDES[size]))
    output = io.BytesIO()
    image.save(output, "JPEG", quality=88)  # encoded anew, so that nothing but a picture is ever served
    return Response(
        output.getvalue(), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"}
    )


@router.get("/rows/{id}/evidence", tags=["rows"])
def get_evidence(review: Current, id: str) -> Caption:
    """The model's own caption of the row's image, and what it recalled. An unchecked row is checked first."""
    image = review.image(id)
    with suppress(CapmendError):  # a model with no editor can still say what it sees
        review.checker.check([review.entry(id)])
    result = _ask(review, lambda model: model.caption([image], explain=True))
    if result.explanation is None:
        return result
    recalled = tuple(
        replace(entry, words=tuple(word for word in entry.words if word not in FUNCTION_WORDS))
        for entry in result.explanation.recalled
    )
    return replace(result, explanation=replace(result.explanation, recalled=recalled))


@router.post("/decisions", tags=["decisions"])
def decide(review: Current, body: schemas.Decide) -> schemas.Changed:
    """Accept, reject, retype or reopen a row. The decision is on disk before the answer is sent."""
    entry = review.entry(body.id)
    review.session.decide(entry, body.status, body.caption)
    return _changed(review, [entry])


@router.post("/decisions/accept-above", tags=["decisions"])
def accept_above(review: Current, body: schemas.AcceptAbove) -> schemas.Changed:
    """Accept every open row whose edits are all at least this sure. One undo takes them all back."""
    return _changed(review, review.session.accept_above(body.confidence))


@router.post("/decisions/undo", tags=["decisions"])
def undo(review: Current) -> schemas.Changed:
    """Take back the last action, even one from before a restart."""
    return _changed(review, review.session.undo())


@router.post("/export", tags=["decisions"])
def export_captions(review: Current, body: schemas.Export) -> schemas.Done:
    """Write the reviewed captions. The server chooses the place, and never overwrites the input."""
    beside = body.beside_images and body.format not in TABLES
    path = None if beside else export.export_path(review.session, body.format)
    own_folder = not beside and body.format not in TABLES
    destination = Destination(path, body.format, overwrite=body.overwrite or own_folder)
    report = export.export(review.session, destination, body.undecided)
    message = report.summary() or "Nothing was written."
    return schemas.Done(message=message, path=str(path) if path else None, problems=report.problems[:100])


@router.post("/memory", tags=["decisions"])
def add_to_memory(review: Current) -> schemas.Done:
    """Add the accepted and retyped captions to the model's memory, then check the open rows again."""
    if not (items := export.examples(review.session)):
        raise CapmendError("there is nothing to add: accept or retype a caption first")
    report = review.keeper.teach(items, review.session.source)
    review.checker.start()
    message = f"Added {report.added:,} {'image' if report.added == 1 else 'images'}; {report.total:,} in all."
    return schemas.Done(message=message, path=str(review.keeper.folder), problems=report.problems[:100])


@router.post("/caption", tags=["model"], openapi_extra=_UPLOAD)
def caption(review: Current, image: Upload, options: Annotated[schemas.CaptionOptions, Query()]) -> Caption:
    """Caption an image."""
    return _ask(review, lambda model: model.caption([image], **options.keywords()))


@router.post("/edit", tags=["model"], openapi_extra=_UPLOAD)
def edit(review: Current, image: Upload, options: Annotated[schemas.EditOptions, Query()]) -> Edited:
    """Mend an image's caption."""
    return _ask(review, lambda model: model.edit([image], [options.caption], **options.keywords()))


def _ask(review: Review, question: Callable[["Pipeline"], list[T]]) -> T:
    """The model's answer about one image."""
    try:
        return review.keeper.ask(question)[0]
    except ModelUnavailable:
        raise
    except CapmendError as error:
        raise CapmendError(cause(error)) from error


def _changed(review: Review, entries: list[Entry]) -> schemas.Changed:
    rows = list(map(schemas.Row.of, entries[:50]))
    return schemas.Changed(count=len(entries), rows=rows, summary=get_summary(review))
