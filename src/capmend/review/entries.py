"""A caption under review: what it said, what the model proposes, and what was decided."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from capmend.checking.rules import find_faults
from capmend.formats import ImageSource, Row
from capmend.review.assessment import Assessment, read_assessment, well_formed
from capmend.review.calibration import Label
from capmend.review.choices import Choice, compose, settle
from capmend.review.findings import RowFinding, find
from capmend.text.diff import apply

Status = Literal["open", "accepted", "rejected", "retyped"]
#: An image's name, a row's place among that image's, and the words that a decision put there.
Slot = tuple[str, int, str]


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Status  # "open" takes some fixes, and leaves the rest of the caption to be reviewed
    caption: str
    labels: tuple[Label, ...] = ()
    choices: tuple[Choice, ...] = ()

    @property
    def approves(self) -> bool:
        return self.verdict in ("accepted", "retyped")


@dataclass(slots=True, eq=False)
class Entry:
    id: str
    number: int  # its place in the file, from 1
    nth: int  # its place among its image's rows, from 0
    row: Row
    file_name: str
    original: str
    assessment: Assessment | None = None
    stamp: str | None = None  # the model and image behind `assessment`; None if it came with the file
    threshold: float | None = None  # the collection's, once decisions have moved it
    last: Decision | None = None
    decision: Decision | None = None  # `last`, unless that left the entry open
    flaw: str | None = None  # what was wrong with the image when it was last opened
    revision: int = 0  # the session's, when this last changed
    _findings: list[RowFinding] | None = field(default=None, repr=False)

    def reassess(self, assessment: Assessment | None, threshold: float | None) -> None:
        self.assessment, self.threshold, self._findings = assessment, threshold, None

    @property
    def findings(self) -> list[RowFinding]:
        """A broken caption is found at once, as that needs no model."""
        if self._findings is None:
            found = self.assessment or Assessment(proposed=self.original, claims=find_faults(self.original))
            self._findings = find(self.original, found, self.threshold)
        return self._findings

    @property
    def taken(self) -> tuple[Choice, ...]:
        """The fixes that were taken together with other entries', if it is still open."""
        return self.last.choices if self.last and not self.decision else ()

    @property
    def image(self) -> ImageSource:
        if self.row.image is None:
            raise FileNotFoundError("the image was not found")
        return self.row.image

    @property
    def status(self) -> Status:
        return self.decision.verdict if self.decision else "open"

    @property
    def state(self) -> str:
        """Changes with the decision, so that a writer can say which one it means to replace."""
        return _digest(f"{self.status}:{self.decision.caption}") if self.decision else "open"

    @property
    def proposed(self) -> str:
        if self.threshold is None and not self.taken:
            return self.assessment.proposed if self.assessment else self.original
        return apply(
            self.original, compose(self.original, self.findings, settle(self.findings, self.taken))[0]
        )

    @property
    def caption(self) -> str:
        """The caption as decided or, until then, as proposed."""
        return self.decision.caption if self.decision else self.proposed

    def result(self, *, proposed: bool) -> str:
        """The caption to write. That of an open entry has only the fixes that were taken, or all proposed."""
        return self.caption if proposed else self.last.caption if self.last else self.original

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
        return self.flaw or (self.assessment.problem if self.assessment else None)

    @property
    def note(self) -> str | None:
        return self.assessment.note if self.assessment else None

    @property
    def confidence(self) -> float | None:
        """That of the least sure edit. None if a doubted phrase has no repair, or some was not checked."""
        if not self.assessment or not self.assessment.edits or self.note:
            return None
        known = [finding.confidence for finding in self.findings if finding.confidence is not None]
        return min(known) if known and len(known) == len(self.findings) else None


def read_entries(rows: list[Row], originals: Mapping[Slot, str]) -> list[Entry]:
    """An id comes from the image's name and the original words, so it outlasts changes to the file.

    A row that holds what a decision put there gets back its original, and with that its id.
    """
    seen: Counter[object] = Counter()
    entries = []
    for number, row in enumerate(rows, 1):
        original, assessment = read_assessment(row)
        name = well_formed(row.file_name)
        if originals and (former := originals.get((name, seen[name], words(original)), original)) != original:
            original, assessment = former, None
        id = _digest(f"{len(name)}:{name}:{seen[name, original]}:{original}")
        entries.append(Entry(id, number, seen[name], row, name, original, assessment))
        seen[name] += 1
        seen[name, original] += 1
    return entries


def words(caption: str | None) -> str:
    """Some formats trim a caption, or put it on one line."""
    return " ".join((caption or "").split())


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
