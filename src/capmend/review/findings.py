"""The places in a caption that are decided one by one: each edit, each offered fix, and each other doubt."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from capmend.checking.rules import KINDS
from capmend.results import Claim, Edit, Fix
from capmend.review.assessment import Assessment
from capmend.review.calibration import is_doubted
from capmend.text.diff import diff
from capmend.text.spans import Span, covers, overlap


@dataclass(frozen=True, kw_only=True)
class RowFinding:
    """The words `old`, at `span` of the original. Only an offer or a fault may overlap another finding."""

    span: Span
    old: str
    new: str | None = None  # the proposed repair, which starts out taken
    confidence: float | None = None  # the repair's
    kind: str = "repair"  # as an `Edit`'s
    claims: tuple[Claim, ...] = ()  # the doubted claims that touch it, the most doubted first
    offer: Fix | None = None  # its claim's fix, if `edit` did not make that; it starts out untaken

    @property
    def is_fault(self) -> bool:
        """Whether the caption is broken here, as by a leaked thought, rather than false."""
        return any(claim.kind in KINDS for claim in self.claims[:1])

    def becoming(self, text: str) -> Edit:
        return Edit(span=self.span, old=self.old, new=text, confidence=self.confidence or 0, kind=self.kind)


def find(original: str, assessment: Assessment, threshold: float | None) -> list[RowFinding]:
    """In the caption's order. An edit goes with its claims when the collection's threshold clears them."""
    doubted = [claim for claim in assessment.claims if is_doubted(claim, threshold)]
    cleared = [claim for claim in assessment.claims if claim.doubted and not is_doubted(claim, threshold)]
    findings = [
        repair
        for repair in _repairs(original, assessment)
        if assessment.flagged
        or repair.kind == "taught"
        or _touching(repair, doubted)
        or not _touching(repair, cleared)
    ]
    for claim in sorted(doubted, key=lambda claim: len(claim.text)):  # a relation joins one of its objects
        if (claim.fix or claim.kind in KINDS) and not any(_deals_with(one, claim) for one in findings):
            findings.append(RowFinding(span=claim.span, old=claim.text, claims=(claim,), offer=claim.fix))
            doubted.remove(claim)
        elif not any(overlap(claim.span, finding.span) for finding in findings):
            findings.append(RowFinding(span=claim.span, old=claim.text))
    findings.sort(key=lambda finding: finding.span)
    return [replace(finding, claims=finding.claims + _touching(finding, doubted)) for finding in findings]


def _deals_with(finding: RowFinding, claim: Claim) -> bool:
    has_made_fix = claim.fix and finding.new is not None and covers(finding.span, claim.fix.span)
    return has_made_fix or covers(finding.span, claim.span)


def _repairs(original: str, assessment: Assessment) -> list[RowFinding]:
    proposed = assessment.proposed
    if proposed == original:
        return []
    if assessment.flagged or not original.strip():  # written afresh, so it is taken whole or not at all
        return [RowFinding(span=(0, len(original)), old=original, new=proposed)]
    if not assessment.edits:  # someone changed the file by hand
        return [RowFinding(span=edit.span, old=edit.old, new=edit.new) for edit in diff(original, proposed)]
    return [RowFinding(**asdict(edit)) for edit in assessment.edits]


def _touching(finding: RowFinding, claims: Iterable[Claim]) -> tuple[Claim, ...]:
    touching = (claim for claim in claims if overlap(claim.span, finding.span))
    return tuple(sorted(touching, key=lambda claim: -claim.doubt))
