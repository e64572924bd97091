"""Checking with a model on a server, which cannot score a text but can say what is false in it."""

import math
from dataclasses import replace

from capmend.checking.claims import whole_phrase
from capmend.checking.findings import Finding, Rival
from capmend.checking.witness import Witness
from capmend.results import Fix
from capmend.text.spans import Span, overlap, sentences

# These odds are set by reasoning and not fitted, since any model may stand behind a server. An objection
# makes a claim doubted unless the model then affirms it, and a fix is applied only if it firmly denies it.
UNOPPOSED, OPPOSED = 0.01, 2.0
UNREVIEWED = 0.2  # where the model writes no objections: few claims are false, so a mild no is not enough
CORRECTED = 0.9  # the share of rightful objections whose own correction is right


def criticise(witness: Witness, caption: str, findings: list[Finding]) -> None:
    """Ask about the claims that the model objects to, or about all if it is too small to write objections."""
    objections = witness.view.critique(caption)
    for span, new in objections or ():
        finding = _objected_to(caption, findings, span)
        start = finding.claim.sentence[0]
        finding.evidence["objected"] = 1.0
        finding.rivals = [Rival(new, Fix(span=(span[0] - start, span[1] - start), new=new))]
    asked = [finding for finding in findings if objections is None or finding.rivals]
    for finding in (finding for finding in findings if finding not in asked):
        finding.evidence["objected"], finding.odds = 0.0, UNOPPOSED
    for finding, yes in zip(asked, witness.ask([f.claim.question for f in asked]), strict=True):
        if yes is not None:
            finding.evidence |= {"asked": 1.0, "yes": -yes if finding.claim.negated else yes}
        finding.odds = (OPPOSED if finding.rivals else UNREVIEWED) * math.exp(
            -finding.evidence.get("yes", 0.0)
        )
        for rival in finding.rivals:
            rival.odds = (CORRECTED if rival.word else 1.0) * finding.odds


def _objected_to(caption: str, findings: list[Finding], span: Span) -> Finding:
    """The one claim that the words make, or else a new one that takes the place of those within them."""
    met = [f for f in findings if overlap(f.claim.span, span)]
    if len(met) == 1:
        return met[0]
    sentence = next((each for each in sentences(caption) if span[0] < each[1]), span)
    finding = Finding(replace(whole_phrase(caption, sentence), span=span))
    findings[:] = sorted([finding, *(f for f in findings if f not in met)], key=lambda f: f.claim.span)
    return finding
