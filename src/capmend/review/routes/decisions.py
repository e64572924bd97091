"""Routes that decide on rows."""

from fastapi import APIRouter

from capmend.errors import CapmendError
from capmend.review import schemas
from capmend.review.listing import RowFilter
from capmend.review.routes.context import Current, Review
from capmend.review.session import Step

_SHOWN = 50

router = APIRouter(prefix="/decisions", tags=["decisions"])


@router.post("")
def decide(review: Current, body: schemas.Decide) -> schemas.Changed:
    """Accept, reject, retype or reopen a row. The decision is on disk before the answer is sent."""
    entry = review.entry(body.id)
    return _changed(
        review, review.session.decide(entry, body.status, body.caption, body.choices, body.replaces)
    )


@router.post("/accept-above")
def accept_above(review: Current, body: schemas.AcceptAbove) -> schemas.Changed:
    """Accept every open row whose edits are all at least this sure. One undo takes them all back."""
    session = review.session
    filter = RowFilter(kind=body.kind, search=body.search, confidence=body.confidence)
    with session.lock:
        as_of = session.revision if body.as_of is None else body.as_of
        entries = session.sure(filter, as_of, set(body.without))
        if body.dry_run:
            rows = review.rows(entries[:_SHOWN])
            return schemas.Changed(count=len(entries), rows=rows, as_of=as_of, summary=review.summary())
        steps = session.accept(entries)
    return _changed(review, steps)


@router.post("/undo")
def undo(review: Current) -> schemas.Changed:
    """Take back the last action, even one from before a restart."""
    return _changed(review, review.session.undo())


@router.post("/redo")
def redo(review: Current) -> schemas.Changed:
    """Do again what was last undone, unless something else has been decided since."""
    return _changed(review, review.session.redo())


def _changed(review: Review, steps: list[Step]) -> schemas.Changed:
    """Bring the memory and the checks in step with an action, which is saved whatever becomes of those."""
    untaught, warning = 0, None
    try:
        untaught = review.teacher.follow(steps)
    except (CapmendError, OSError) as error:
        warning = f"The decision is saved, but the memory could not be changed: {error}"
    if untaught or any(review.background.is_due(step.entry) for step in steps):
        review.background.start()
    summary = review.summary()
    return schemas.Changed(
        count=len(steps),
        rows=review.rows([step.entry for step in steps[:_SHOWN]]),
        replaced=[
            schemas.Replaced(status=old.verdict if old else "open", caption=old and old.caption)
            for old in (step.before for step in steps[:_SHOWN])
        ],
        untaught=untaught,
        warning=warning,
        as_of=summary.revision,
        summary=summary,
    )
