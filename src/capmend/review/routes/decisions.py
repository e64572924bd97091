"""Routes that decide on rows."""

from collections.abc import Callable

from fastapi import APIRouter

from capmend.errors import CapmendError
from capmend.review import schemas
from capmend.review.entries import Decision, Entry
from capmend.review.routes.context import Current, Review
from capmend.review.session import Step, with_fixes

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
    return _together(review, body, lambda entry: Decision("accepted", entry.proposed))


@router.post("/take-fixes")
def take_fixes(review: Current, body: schemas.TakeFixes) -> schemas.Changed:
    """Take all fixes of one kind, as one action. A row with nothing else to decide is accepted."""
    return _together(review, body, lambda entry: with_fixes(entry, body.fixes))


@router.post("/undo")
def undo(review: Current) -> schemas.Changed:
    """Take back the last action, even one from before a restart."""
    return _changed(review, review.session.undo())


@router.post("/redo")
def redo(review: Current) -> schemas.Changed:
    """Do again what was last undone, unless something else has been decided since."""
    return _changed(review, review.session.redo())


def _together(
    review: Review, body: schemas.Together, decide: Callable[[Entry], Decision | None]
) -> schemas.Changed:
    """Nobody has looked at these rows' claims, so the decisions have no labels to move the threshold."""
    session = review.session
    with session.lock:
        as_of = session.revision if body.as_of is None else body.as_of
        listed, without = body.matches([e for e in session.entries if not e.decision]), set(body.without)
        as_seen = [entry for entry in listed if entry.revision <= as_of and entry.id not in without]
        made = [(entry, new) for entry in as_seen if (new := decide(entry))]
        if body.dry_run:
            return schemas.Changed(
                count=len(made),
                rows=review.rows([entry for entry, _ in made[:_SHOWN]]),
                changes=[schemas.Change.of(e.file_name, e.original, new.caption) for e, new in made[:_SHOWN]],
                still_open=sum(new.verdict == "open" for _, new in made),
                as_of=as_of,
                summary=review.summary(),
            )
        steps = session.act(made)
    return _changed(review, steps)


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
        replaced=[schemas.Replaced.model_validate(step.before or {}) for step in steps[:_SHOWN]],
        untaught=untaught,
        warning=warning,
        as_of=summary.revision,
        summary=summary,
    )
