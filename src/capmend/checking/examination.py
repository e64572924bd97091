"""A caption with its findings, and the row that users get from them."""

import math
from dataclasses import dataclass

from capmend.checking.draft import DIGITS, Draft
from capmend.checking.findings import Finding
from capmend.checking.fixes import CONFIDENCE
from capmend.checking.judge import THRESHOLD
from capmend.results import Checked, Claim
from capmend.support.odds import probability

USUAL_CLAIMS = 10  # of a caption of a few sentences
CERTAIN = 0.999  # no claim counts for more than this in a row's doubt


@dataclass
class Examination:
    caption: str
    findings: list[Finding]
    faults: list[Claim]  # what the text alone shows to be broken
    notes: list[str]
    skipped: bool  # whether no sentence could be checked

    @property
    def is_broken(self) -> bool:
        """Whether no fix can save it, as with a model's refusal."""
        return any(fault.fix is None for fault in self.faults)

    @property
    def doubt(self) -> float:
        """From the root of its claims' summed squared odds, in which one firm doubt outweighs many slight.

        A long caption is scaled to the usual length, so that length alone does not rank it.
        """
        doubts = {
            f.claim.question: min(f.doubt, CERTAIN) for f in sorted(self.findings, key=lambda f: f.doubt)
        }
        scale = math.sqrt(max(len(doubts) / USUAL_CLAIMS, 1))
        odds = math.hypot(*(doubt / (1 - doubt) for doubt in doubts.values())) / scale
        return max([odds / (1 + odds), *(fault.doubt for fault in self.faults)])

    def repaired(self, confidence: float | None = None) -> Draft:
        """The caption with the fixes that reach `confidence`. Of two that meet, the surer is made."""
        fixes = [(f.doubt, f.fix) for f in self.faults] + [(f.confidence, f.fix) for f in self.findings]
        draft = Draft(self.caption)
        for sureness, fix in sorted(fixes, key=lambda pair: -pair[0]):
            if fix and min(sureness, CERTAIN) >= (CONFIDENCE if confidence is None else confidence):
                draft.take(fix, sureness)
        return draft

    def result(self) -> Checked:
        claims = sorted([*self.faults, *map(self._claim, self.findings)], key=lambda claim: claim.span)
        return Checked(
            caption=self.caption,
            doubt=None if self.skipped and not self.faults else round(self.doubt, DIGITS),
            claims=tuple(claims),
            note="; ".join(self.notes) or None,
        )

    def _claim(self, finding: Finding) -> Claim:
        span, doubted = finding.claim.span, finding.doubt >= THRESHOLD
        return Claim(
            span=span,
            text=self.caption[slice(*span)],
            kind=finding.claim.kind,
            doubt=round(finding.doubt, DIGITS),
            doubted=doubted,
            reasons=_reasons(finding) if doubted else (),
            fix=finding.fix,
        )


def _reasons(finding: Finding) -> tuple[str, ...]:
    evidence, claim, word, reasons = finding.evidence, finding.claim, finding.claim.word.word, []
    if evidence.get("objected"):
        reasons.append("The model names these words as false.")
    if "yes" in evidence:
        reasons.append(_answer(claim.question, -evidence["yes"] if claim.negated else evidence["yes"]))
    if evidence.get("lift", 0.0) < 0 and not claim.negated:
        reasons.append(f'Seeing the image makes the model less likely to write "{word}" here.')
    if evidence.get("mention", 0.0) < 0:
        reasons.append(f'Captions of images like this one seldom say "{word}".')
    if (rival := finding.best_rival) and finding.fix and finding.fix.new:
        reasons.append(f'"{rival.word}" suits the image better than "{word}".')
    return tuple(reasons) or ("Nothing that the models see in the image bears it out.",)


def _answer(question: str, odds: float) -> str:
    return f'Asked "{question}", the model says {"yes" if odds > 0 else "no"} ({probability(abs(odds)):.0%}).'
