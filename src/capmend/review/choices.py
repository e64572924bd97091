"""From a choice at each finding to the caption, the way it is shown, and what that says of the claims."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from capmend.checking.draft import Draft
from capmend.formats.limits import MAX_CAPTION
from capmend.results import Edit
from capmend.review.calibration import Label
from capmend.review.findings import RowFinding
from capmend.text.diff import apply, chain, diff
from capmend.text.english import article
from capmend.text.spans import Span, covers, overlap

_ARTICLE = re.compile(r"(?<!\S)(an?) ?\Z", re.IGNORECASE)
_EDGES = " \t\r\n,;:"  # around a finding's words; nobody would think of typing them, so they stay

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
        # A later check may have turned an offer, which is chosen at its claim's span, into a repair.
        spans = [finding.span, *(claim.span for claim in finding.claims if claim.fix and not finding.offer)]
        default = Choice(span=finding.span, action="take" if take and not finding.offer else "leave")
        choice = next((made[span] for span in spans if span in made), default)
        has_nothing = choice.action == "take" and finding.new is None and not finding.offer
        action = "leave" if has_nothing else choice.action
        settled.append(Choice(span=finding.span, action=action, text=choice.text))
    return settled


def compose(
    original: str, findings: Sequence[RowFinding], choices: Sequence[Choice]
) -> tuple[list[Edit], list[int]]:
    """The edits of `original`, and the places of the choices that could not be carried out cleanly.

    Typed words come first and cuts last. No choice takes away words that were typed, or said to be true.
    """
    pairs = list(zip(findings, choices, strict=True))
    staying = [
        (finding.span, (choice.text or finding.old).strip(_EDGES).lower())
        for finding, choice in pairs
        if choice.action in ("keep", "retype")
    ]
    edits: list[Edit] = []
    refused = []
    for action in ("retype", "take", "delete"):
        chosen = (i for i, choice in enumerate(choices) if choice.action == action)
        for index in sorted(chosen, key=lambda i: bool(findings[i].offer)):
            new = _carried_out(original, edits, *pairs[index])
            lost = (
                w for span, w in staying for e in new or () if covers(e.span, span) and w not in e.new.lower()
            )
            if new is None or any(lost):
                refused.append(index)
            else:
                edits = new
    return edits, refused


def pieces(original: str, edits: Sequence[Edit], findings: Sequence[RowFinding] = ()) -> list[Piece]:
    """`original` cut at each edit and at each finding. A doubted phrase may be wider than its repair."""
    owners: list[int | None] = [None] * len(original)
    reaches = [(i, claim.span) for i, finding in enumerate(findings) for claim in finding.claims[:1]]
    widest_first = sorted(enumerate(findings), key=lambda pair: -len(pair[1].old))
    for index, (start, end) in [*reaches, *((i, finding.span) for i, finding in widest_first)]:
        owners[start:end] = [index] * (end - start)
    insertions = {finding.span[0]: i for i, finding in enumerate(findings) if not finding.old}

    def stretch(kind: Literal["same", "removed"], start: int, end: int) -> list[Piece]:
        cuts = [i for i in range(start + 1, end) if owners[i] != owners[i - 1]] if findings else []
        bounds = zip([start, *cuts], [*cuts, end], strict=True)
        return [Piece(kind=kind, text=original[i:j], finding=owners[i]) for i, j in bounds if i < j]

    result, position = [], 0
    for edit in edits:
        start, end = edit.span
        owned = (owner for owner in reversed(owners[start:end]) if owner is not None)
        owner = next(owned, insertions.get(start))
        owners[start:end] = [owner if own is None else own for own in owners[start:end]]
        result += [*stretch("same", position, start), *stretch("removed", start, end)]
        result += [Piece(kind="added", text=edit.new, finding=owner)] if edit.new else []
        position = end
    return [*result, *stretch("same", position, len(original))]


def labels(original: str, caption: str, findings: Sequence[RowFinding], kept: Sequence[Span]) -> list[Label]:
    """A doubted phrase was false if `caption` changes it, and true if the reviewer chose to keep it."""
    doubted = [(one.span, one.claims[0]) for one in findings if one.claims and not one.is_fault]
    changes = diff(original, caption) if doubted else []
    return [
        Label(round(claim.doubt, 2), false)
        for span, claim in doubted
        for false in [span not in kept and any(overlap(edit.span, claim.span) for edit in changes)]
        if false or span in kept
    ]


def _carried_out(original: str, edits: list[Edit], finding: RowFinding, choice: Choice) -> list[Edit] | None:
    fix = finding.offer
    if choice.action == "delete":
        return _deleted(original, edits, finding)
    if choice.action == "retype":
        like = finding.old if finding.old.strip(_EDGES) else finding.new or ""
        before, after = like.removesuffix(like.lstrip(_EDGES)), like[len(like.rstrip(_EDGES)) :]
        typed = choice.text.strip().removeprefix(before.strip()).removesuffix(after.strip()).strip()
        edit = finding.becoming(before + typed + after)
        new = [*_agreeing(original, edits[-1].span[1] if edits else 0, edit), edit] * (edit.new != edit.old)
    elif not fix:
        new = [finding.becoming(finding.new or "")]
    elif finding.is_fault:  # these fixes fit each other, so they may touch
        new = [Edit(span=fix.span, old=original[slice(*fix.span)], new=fix.new, confidence=0)]
    elif (draft := Draft(original, edits)).take(fix, 0):
        return draft.edits
    else:
        return None if fix.new else _deleted(original, edits, finding)
    clashes = any(overlap(one.span, other.span) for one in new for other in edits)
    return None if clashes else sorted([*edits, *new], key=lambda edit: edit.span)


def _agreeing(original: str, free_from: int, edit: Edit) -> list[Edit]:
    """The change, if any, that new words ask of an a or an before them."""
    before, words = _ARTICLE.search(original, free_from, edit.span[0]), edit.new.lower().split()
    if not before or not words or before[1].lower() == (wanted := article(words[0])):
        return []
    return [Edit(span=before.span(1), old=before[1], new=before[1][0] + wanted[1:], confidence=0)]


def _deleted(original: str, edits: list[Edit], finding: RowFinding) -> list[Edit] | None:
    """Each of its claims is cut, by the checker's gate, from what `edits` have left."""
    from capmend.checking.gate import Gate  # which brings in the tagger

    if finding.old == original:
        return None
    spans = {claim.span for claim in finding.claims} or {finding.span}
    for start, end in sorted(a for a in spans if not any(covers(a, b) for b in spans - {a})):
        if (shift := _shift(original, edits, (start, end))) is not None:
            text = apply(original, edits)
            if not (fix := Gate(text).cut((start + shift, end + shift))):
                return None
            cut = Edit(span=fix.span, old=text[slice(*fix.span)], new=fix.new, confidence=0)
            edits = chain(original, edits, cut)
    return edits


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
