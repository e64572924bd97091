"""Routes that show the captions under review, and change nothing."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from capmend.errors import CapmendError
from capmend.results import Caption
from capmend.review import schemas
from capmend.review.routes.context import BINARY, Current
from capmend.text.english import FUNCTION_WORDS

_SIDES = {"small": 160, "large": 1400}
_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": BINARY}}}}

router = APIRouter(tags=["rows"])


@router.get("/summary")
def get_summary(review: Current) -> schemas.Summary:
    """How far the review and the background check have come."""
    return review.summary()


@router.get("/rows")
def list_rows(review: Current, query: Annotated[schemas.RowQuery, Query()]) -> schemas.RowPage:
    """A page of the rows that match, worst first unless `order` says otherwise."""
    if query.kind == "problem":
        review.background.open_images()
    after = review.entry(query.after) if query.after else None
    rest, total = review.session.page(query, query.order, after)
    return schemas.RowPage(rows=review.rows(rest[: query.limit]), total=total, more=len(rest) > query.limit)


@router.post("/rows")
def get_rows(review: Current, body: schemas.RowIds) -> list[schemas.ReviewRow]:
    """Those of the rows with these ids that exist."""
    return review.rows([review.session.by_id[id] for id in body.ids if id in review.session.by_id])


@router.get("/rows/{id}")
def get_row(review: Current, id: str) -> schemas.ReviewRow:
    """One row, as it stands now."""
    return review.rows([review.entry(id)])[0]


@router.post("/rows/{id}/view")
def view_row(review: Current, id: str, body: schemas.Choices) -> schemas.RowView:
    """The caption that these choices give. Nothing is saved."""
    return schemas.RowView.of(get_row(review, id), body)


@router.get("/rows/{id}/image", **_JPEG)
def get_image(review: Current, id: str, size: Literal["small", "large"] = "large") -> Response:
    """The row's image, upright and as a JPEG, whatever its own format."""
    image = review.background.picture(review.entry(id), _SIDES[size])
    image.thumbnail((_SIDES[size], _SIDES[size]))
    output = io.BytesIO()
    image.save(output, "JPEG", quality=88)  # encoded anew, so that nothing but a picture is ever served
    return Response(
        output.getvalue(), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"}
    )


@router.get("/rows/{id}/evidence")
def get_evidence(review: Current, id: str) -> Caption:
    """The model's own caption of the row's image, and what it recalled. An unchecked row is checked first."""
    image = review.entry(id).image
    with suppress(CapmendError):  # a model with no editor can still say what it sees
        review.background.check([review.entry(id)])
    result = review.ask(lambda model: model.caption([image], explain=True))
    if result.explanation is None:
        return result
    recalled = tuple(
        replace(entry, words=tuple(word for word in entry.words if word not in FUNCTION_WORDS))
        for entry in result.explanation.recalled
    )
    return replace(result, explanation=replace(result.explanation, recalled=recalled))
