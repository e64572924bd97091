"""A caption under review: what it said, what the model proposes, and what was decided."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from capmend.formats import Row
from capmend.review.assessment import Assessment, read_assessment, well_formed
from capmend.review.calibration import Label
from capmend.review.findings import RowFinding, find
from capmend.text.diff import apply

Verdict = Literal["accepted", "rejected", "retyped"]
Status = Literal["open", Verdict]


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    caption: str
    labels: tuple[Label, ...] = ()

    @property
    def approves(self) -> bool:
        return self.verdict != "rejected"


@dataclass(slots=True, eq=False)
class Entry:
    id: str
    number: int  # its place in the file, from 1
    row: Row
    file_name: str
    original: str
    assessment: Assessment | None = None
    stamp: str | None = None  # the model and image behind `assessment`; None if it came with the file
    threshold: float | None = None  # the collection's, once decisions have moved it
    decision: Decision | None = None
    revision: int = 0  # the session's, when this last changed
    _findings: list[RowFinding] | None = field(default=None, repr=False)

    def reassess(self, assessment: Assessment | None, threshold: float | None) -> None:
        self.assessment, self.threshold, self._findings = assessment, threshold, None

    @property
    def findings(self) -> list[RowFinding]:
        if self._findings is None:
            self._findings = find(self.original, self.assessment, self.threshold) if self.assessment else []
        return self._findings

    @property
    def status(self) -> Status:
        return self.decision.verdict if self.decision else "open"

    @property
    def state(self) -> str:
        """Changes with the decision, so that a writer can say which one it means to replace."""
        return _digest(f"{self.status}:{self.decision.caption}") if self.decision else "open"

    @property
    def proposed(self) -> str:
        if self.assessment is None:
            return self.original
        if self.threshold is None:
            return self.assessment.proposed
        return apply(self.original, (one.becoming(one.new) for one in self.findings if one.new is not None))

    @property
    def caption(self) -> str:
        """The caption as decided or, until then, as proposed."""
        return self.decision.caption if self.decision else self.proposed

    @property
    def flagged(self) -> bool:
        return bool(self.assessment and self.assessment.flagged)

    @property
    def doubt(self) -> float | None:
        """A check that names no claims, as the first release's, has only the fit to go by."""
        found = self.assessment
        if found is None:
            return None
        if found.doubt is None and found.fit is not None and not (found.note and self.original.strip()):
            return round(1 - found.fit, 6)
        return found.doubt

    @property
    def problem(self) -> str | None:
        if self.row.image is None:
            return "the image was not found"
        return self.assessment.problem if self.assessment else None

    @property
    def confidence(self) -> float | None:
        """That of the least sure edit. None if a doubted phrase has no repair, or all was written afresh."""
        if not self.assessment or not self.assessment.edits:
            return None
        known = [finding.confidence for finding in self.findings if finding.confidence is not None]
        return min(known) if known and len(known) == len(self.findings) else None


def read_entries(rows: list[Row]) -> list[Entry]:
    """An id comes from the image's name and the original words, so it outlasts changes to the file."""
    seen: Counter[tuple[str, str]] = Counter()
    entries = []
    for number, row in enumerate(rows, 1):
        original, assessment = read_assessment(row)
        name = well_formed(row.file_name)
        id = _digest(f"{len(name)}:{name}:{seen[name, original]}:{original}")
        seen[name, original] += 1
        entries.append(Entry(id, number, row, name, original, assessment))
    return entries


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
