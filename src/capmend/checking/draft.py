"""A caption that is being edited."""

from dataclasses import dataclass, field

from capmend.results import Edit, Fix
from capmend.text.diff import apply, chain, diff, one_edit
from capmend.text.spans import Span, covers

DIGITS = 4


@dataclass
class Draft:
    """Its edits are in order, and their spans always refer to the original."""

    original: str
    edits: list[Edit] = field(default_factory=list)

    @property
    def text(self) -> str:
        return apply(self.original, self.edits)

    def take(self, fix: Fix, confidence: float) -> bool:
        """Make a fix of the original, and say whether the text now has it.

        Each fix was checked alone, so one that touches an earlier edit is refused. The exceptions are a
        deletion that covers the other, and deletions of neighbouring sentences.
        """
        start, end = fix.span
        met = [edit for edit in self.edits if edit.span[0] <= end and start <= edit.span[1]]
        if any(Fix(span=e.span, new=e.new) == fix if e.new else covers(e.span, fix.span) for e in met):
            return True
        for edit in met:
            seam = self.original[: min(end, edit.span[1])].rstrip()
            neighbours = not edit.new and seam.endswith((".", "!", "?"))
            if fix.new or not (neighbours or covers(fix.span, edit.span)):
                return False
            if neighbours:
                start, end = min(start, edit.span[0]), max(end, edit.span[1])
                confidence = min(confidence, edit.confidence)
        if (start, end) != fix.span:
            old = self.original[start:end]
            start, end = with_space(self.original, (end - len(old.lstrip()), start + len(old.rstrip())))
        if not (fix.new + self.original[:start] + self.original[end:]).strip():
            return False
        old = self.original[start:end]
        edit = Edit(span=(start, end), old=old, new=fix.new, confidence=round(confidence, DIGITS))
        self.edits = sorted([*(e for e in self.edits if e not in met), edit], key=lambda e: e.span)
        return True

    def become(self, text: str, confidence: float) -> None:
        """Change the present text into `text`, with an edit for each stretch of words that differs."""
        for edit in reversed(diff(self.text, text, confidence)):
            self.edits = chain(self.original, self.edits, edit)

    def change(self, span: Span, new: str, confidence: float) -> None:
        """Put `new` at `span` of the present text, as the smallest edit that does so."""
        text = self.text
        start, end = span if new else with_space(text, span)
        if text[start:end] != new:
            changed = text[:start] + new + text[end:]
            edit = one_edit(text, changed, round(confidence, DIGITS), within=(start, end))
            self.edits = chain(self.original, self.edits, edit)


def with_space(text: str, sentence: Span) -> Span:
    """A sentence and the smaller gap beside it, so that paragraphs stay apart when it is deleted."""
    before, after = text[: sentence[0]], text[sentence[1] :]
    left, right = before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())]
    if after.strip() and (not before.strip() or right.count("\n") <= left.count("\n")):
        return sentence[0], sentence[1] + len(right)
    return sentence[0] - len(left), sentence[1]
