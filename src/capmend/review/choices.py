"""From a choice at each finding to the caption, the way it is shown, and what that says of the claims."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from capmend.formats.limits import MAX_CAPTION
from capmend.results import Edit
from capmend.review.calibration import Label
from capmend.review.findings import RowFinding, Span, overlap
from capmend.text.diff import apply, chain, diff
from capmend.text.english import article

_ARTICLE = re.compile(r"(?<!\S)(an?) ?\Z", re.IGNORECASE)

Action = Literal["take", "keep", "delete", "retype", "leave"]


class Choice(BaseModel):
    """What to do with the finding at `span`."""

    model_config = ConfigDict(extra="forbid")

    span: Span
    action: Action = Field(description="`keep` says that the words are true; `leave` says nothing of them.")
    text: Annotated[str, Field(max_length=MAX_CAPTION, description="For `retype`: the new words.")] = ""


class Piece(BaseModel):
    """A stretch of a word diff."""

    kind: Literal["same", "removed", "added"]
    text: str
    finding: int | None = Field(None, description="The place, among the findings, of the one that it shows.")


def settle(findings: Sequence[RowFinding], choices: Sequence[Choice], *, take: bool = True) -> list[Choice]:
    """One choice for each finding. Where none was made, a repair is taken if `take` says so."""
    made = {choice.span: choice for choice in choices}
    settled = []
    for finding in findings:
        choice = made.get(finding.span) or Choice(span=finding.span, action="take" if take else "leave")
        if choice.action == "take" and finding.new is None:
            choice = Choice(span=finding.span, action="leave")
        settled.append(choice)
    return settled


def compose(original: str, findings: Sequence[RowFinding], choices: Sequence[Choice]) -> list[Edit]:
    """The edits of `original`. Each deletion is fitted to the grammar of what the others have left."""
    pairs = list(zip(findings, choices, strict=True))
    edits: list[Edit] = []
    for finding, choice in pairs:
        if choice.action == "take":
            edits.append(finding.becoming(finding.new or ""))
        elif choice.action == "retype" and choice.text.strip() != finding.old.strip():
            edit = finding.becoming(_spaced_like(finding.old, choice.text))
            edits += [*_agreeing(original, edits[-1].span[1] if edits else 0, edit), edit]
    for finding, choice in pairs:
        for claimed in _innermost(finding) if choice.action == "delete" else ():
            if deletion := _deletion(original, edits, finding.span, claimed):
                edits = chain(original, edits, deletion)
    return edits


def pieces(original: str, edits: Sequence[Edit], findings: Sequence[RowFinding] = ()) -> list[Piece]:
    """`original` cut at each edit and at each finding. A doubted phrase may be wider than its repair."""
    owners: list[int | None] = [None] * len(original)
    reaches = [(i, claim.span) for i, finding in enumerate(findings) for claim in finding.claims[:1]]
    for index, (start, end) in [*reaches, *((i, finding.span) for i, finding in enumerate(findings))]:
        owners[start:end] = [index] * (end - start)
    insertions = {finding.span[0]: i for i, finding in enumerate(findings) if not finding.old}

    def stretch(kind: Literal["same", "removed"], start: int, end: int) -> list[Piece]:
        cuts = [i for i in range(start + 1, end) if owners[i] != owners[i - 1]] if findings else []
        bounds = zip([start, *cuts], [*cuts, end], strict=True)
        return [Piece(kind=kind, text=original[i:j], finding=owners[i]) for i, j in bounds if i < j]

    result, position = [], 0
    for edit in edits:
        start, end = edit.span
        result += [*stretch("same", position, start), *stretch("removed", start, end)]
        if edit.new:
            owned = (owner for owner in reversed(owners[start:end]) if owner is not None)
            result.append(Piece(kind="added", text=edit.new, finding=next(owned, insertions.get(start))))
        position = end
    return [*result, *stretch("same", position, len(original))]


def labels(original: str, caption: str, findings: Sequence[RowFinding], kept: Sequence[Span]) -> list[Label]:
    """A doubted phrase was false if `caption` changes it, and true if the reviewer chose to keep it."""
    doubted = [(finding.span, finding.claims[0]) for finding in findings if finding.claims]
    changes = diff(original, caption) if doubted else []
    return [
        Label(round(claim.doubt, 2), false)
        for span, claim in doubted
        for false in [span not in kept and any(overlap(edit.span, claim.span) for edit in changes)]
        if false or span in kept
    ]


def _spaced_like(old: str, text: str) -> str:
    """A finding may hold the spaces around its words, which nobody would think of typing."""
    words = old.strip()
    return old.replace(words, text.strip(), 1) if words else text


def _agreeing(original: str, free_from: int, edit: Edit) -> list[Edit]:
    """The change, if any, that new words ask of an a or an before them."""
    before, words = _ARTICLE.search(original, free_from, edit.span[0]), edit.new.lower().split()
    if not before or not words or before[1].lower() == (wanted := article(words[0])):
        return []
    return [Edit(span=before.span(1), old=before[1], new=before[1][0] + wanted[1:], confidence=0)]


def _innermost(finding: RowFinding) -> list[Span]:
    """The spans of its claims, but for a relation that holds another. With no claim, its own."""
    spans = {claim.span for claim in finding.claims} or {finding.span}
    return sorted(a for a in spans if not any(a[0] <= b[0] and b[1] <= a[1] for b in spans - {a}))


def _deletion(original: str, edits: Sequence[Edit], within: Span, claimed: Span) -> Edit | None:
    """An edit of what `edits` have left: the grammatical deletion or, failing that, just of the words."""
    from capmend.checking.repairs import delete  # which brings in the tagger and torch

    start, end = max(within[0], claimed[0]), min(within[1], claimed[1])
    if (shift := _shift(original, edits, (start, end))) is None:
        return None
    text, start, end = apply(original, edits), start + shift, end + shift
    if edit := delete(text, (claimed[0] + shift, claimed[1] + shift)):
        return edit
    if text[start] != " " and text[:start].endswith(" "):
        start -= 1
    elif text[start] != " " and text[end:].startswith(" "):
        end += 1
    return Edit(span=(start, end), old=text[start:end], new="", confidence=0)


def _shift(original: str, edits: Sequence[Edit], span: Span) -> int | None:
    """How far `edits` have moved the words at `span`. None if another deletion has taken them."""
    words = original[slice(*span)]
    if not words.strip():
        return None
    growth = sum(len(edit.new) - len(edit.old) for edit in edits if edit.span[1] <= span[0])
    for edit in edits:
        if overlap(edit.span, span):  # a list that lost an item may have been written out again
            kept = re.search(rf"(?<!\w){re.escape(words)}(?!\w)", edit.new, re.IGNORECASE)
            return growth + edit.span[0] + kept.start() - span[0] if kept else None
    return growth
