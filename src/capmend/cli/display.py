"""Results as people read them. Users' text is only ever appended as text, never parsed as markup."""

from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console
from rich.text import Text

from capmend.checking.rules import KINDS
from capmend.formats.records import Row
from capmend.runs.tasks import TEXT_ONLY
from capmend.support.messages import visible
from capmend.text.spans import Span, overlap

QUOTED = 40  # the most characters of a phrase that a line about it repeats
ALL_SHOWN = 20  # rows; about a screenful


def show(row: Row, console: Console, *, edited: bool) -> None:
    """A captioned image, or what became of a caption."""
    if edited:
        text = _findings(row, row.extra["original"], row.extra["edits"])
        for claim in offers(row.extra["claims"], row.extra["edits"]):
            text.append(f"\n  offer: {visible(_remedy(row.extra['original'], claim))}", "yellow")
        if row.extra["flagged"]:
            text.append("\n  flagged, and left as it was", "yellow")
        if row.extra["suggestion"]:
            text.append(f"\n  suggestion: {visible(row.extra['suggestion'])}", "yellow")
    else:
        text = Text().append(visible(row.where), "bold").append(f"  {visible(row.caption or '')}")
        if row.extra["unsure"]:
            text.append(f"\n  {visible(row.extra.get('note') or 'unsure')}", "yellow")
    for other in row.extra.get("alternatives") or ():
        text.append(f"\n  {other['score']:7.2f}  {visible(other['caption'])}", "dim")
    console.print(text, soft_wrap=True)


def show_worst_first(rows: Sequence[Row], console: Console) -> None:
    """Checked captions. Of many, only those with something to say."""
    for row in sorted(rows, key=lambda row: -(row.extra["doubt"] or 0)):
        doubted = [claim for claim in row.extra["claims"] if claim["doubted"]]
        if doubted or _note(row) or len(rows) <= ALL_SHOWN:
            caption = row.caption or ""
            text = _findings(row, caption, [])
            lines = (
                ": ".join([f"{claim['doubt']:6.2f}  {_remedy(caption, claim)}", *claim["reasons"][:1]])
                for claim in doubted
            )
            for line in dict.fromkeys(lines):
                text.append(f"\n{visible(line)}", "dim")
            console.print(text, soft_wrap=True)


def offers(claims: Sequence[dict], edits: Sequence[dict]) -> list[dict]:
    """The claims that have a fix which was not applied. Claims that share a fix count once."""
    open_fixes = {
        (*claim["fix"]["span"], claim["fix"]["new"]): claim
        for claim in claims
        if claim.get("fix") and not _is_edited(claim["fix"]["span"], edits)
    }
    return [*open_fixes.values()]


def _is_edited(span: Span, edits: Sequence[dict]) -> bool:
    return any(edit["span"] == span or overlap(edit["span"], span) for edit in edits)


def _remedy(caption: str, claim: dict) -> str:
    """Such as "green → blue" or "and a cat → (cut)"; without a fix, the claim's words or its kind."""
    fix = claim.get("fix")
    if not fix and claim["kind"] in KINDS:
        return claim["kind"]
    old = (caption[slice(*fix["span"])] if fix else claim["text"]).strip() or claim["text"]
    old = old if len(old) <= QUOTED else f"{old[:QUOTED]}…"
    return f"{old} → {fix['new'].strip() or '(cut)'}" if fix else old


def _note(row: Row) -> str | None:
    """The summary says once that only the text was checked."""
    return None if row.extra["note"] == TEXT_ONLY else row.extra["note"]


def _findings(row: Row, caption: str, edits: list[dict]) -> Text:
    text = Text().append(visible(row.where), "bold")
    if row.extra["doubt"] is not None:
        text.append(f"  doubt {row.extra['doubt']:.2f}", "dim")
    text.append("\n  ").append(word_diff(caption, edits, row.extra["claims"]))
    return text.append(f"\n  {visible(note)}", "yellow") if (note := _note(row)) else text


def word_diff(original: str, edits: list[dict], claims: Sequence[dict] = ()) -> Text:
    """As `git diff --word-diff` has it, so that it also reads without colour: A [-dog-]{+cat+} [?sleeps?]."""
    text, position = Text(), 0
    left = [claim for claim in claims if claim["doubted"] and not _is_edited(claim["span"], edits)]
    for mark in sorted([*edits, *left], key=lambda mark: mark["span"]):
        start, end = mark["span"]
        if start < position:
            continue
        text.append(visible(original[position:start]))
        if "doubted" in mark:
            text.append(f"[?{visible(original[start:end])}?]", "bold red")
        if mark.get("old"):
            text.append(f"[-{visible(mark['old'])}-]", "red")
        if mark.get("new"):
            text.append(f"{{+{visible(mark['new'])}+}}", "green")
        position = end
    return text.append(visible(original[position:]))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
