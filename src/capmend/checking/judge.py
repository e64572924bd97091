"""From evidence to doubt: small logistic regressions over named inputs, fitted by benchmarks/judge.py."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from capmend.checking.findings import Evidence, Finding, Rival
from capmend.support.odds import log_odds, probability

WEIGHTS = Path(__file__).with_name("judge.json")
THRESHOLD = 0.5  # the doubt from which a claim is marked and repaired: likelier false than true
HEDGED = 0.5  # a guess asserts half as much, so by itself it never reaches the threshold
LARGEST = 8.0  # inputs are clipped to this, so that a model with another scale is not over-believed
# `read` is a sum over several words. In the fitted captions, inventions grow no commoner past 90 words.
OTHER_BOUNDS = {"read": 16.0, "length": math.log(90)}
NEUTRAL = 1.5  # the answer, in log-odds, that says nothing either way: models lean to yes
CLEAR_NO = -4.0  # below this answer a second slope is added, as true things seldom get it
# The default model's answers end at about this, so the fit says nothing of a firmer no from a stronger one.
FIRM_NO = -6.0
FIRMNESS = 4.0  # log-odds for each unit past it: chosen so that a no of -LARGEST outweighs any fitted prior
NO_RIVAL, LIKELY_RIVAL = -6.0, -2.0  # log-odds; the knots of the line that a rival adds to a claim's
GROUPS = {
    "object": "object",
    "text": "object",
    "sentence": "object",
    "attribute": "attribute",
    "count": "count",
}


def _clipped(evidence: Evidence) -> Evidence:
    bounds = {name: OTHER_BOUNDS.get(name, LARGEST) for name in evidence}
    return {name: max(-bounds[name], min(value, bounds[name])) for name, value in evidence.items()}


def _answers(finding: Finding) -> Evidence:
    """The model's log-odds that the claim holds, in each wording. A denial holds of an absent thing."""
    answers = {name: odds for name, odds in finding.evidence.items() if name in ("yes", "true")}
    if finding.claim.negated:
        answers = {name: 2 * NEUTRAL - odds for name, odds in answers.items()}
    return _clipped(answers)


def claim_inputs(finding: Finding) -> tuple[str, Evidence]:
    """The name of the regression that suits the evidence at hand, and its inputs."""
    evidence = _clipped(finding.evidence)
    inputs = {
        name: evidence.get(name, 0.0)
        for name in ("lone", "length", "wordiness", "lexicon", "lift", "support", "unknown")
    }
    stage = "asked" if "yes" in evidence else "quick"
    if finding.claim.negated:
        inputs |= {name: -inputs[name] for name in ("lexicon", "lift", "support")}
    if stage == "asked":
        inputs |= _answers(finding)
        inputs["no"] = min(inputs["yes"] - CLEAR_NO, 0.0)
        inputs["unknown_yes"] = inputs["unknown"] * (inputs["yes"] - NEUTRAL)  # the answer is all there is
        inputs |= {"thing": evidence["thing"]} if finding.claim.things else {}
    if "compared" in evidence:
        best = finding.best_rival
        inputs["compared"] = 1.0
        inputs["rival"] = max(best.odds, NO_RIVAL) - NO_RIVAL if best else 0.0
        inputs["likely_rival"] = max(best.odds - LIKELY_RIVAL, 0.0) if best else 0.0
    stage = "confirmed" if "true" in evidence else stage
    return f"{GROUPS.get(finding.claim.kind, 'predicate')}, {stage}", inputs


def rival_inputs(rival: Rival) -> tuple[str, Evidence]:
    evidence = _clipped(rival.evidence)
    names = ["lone", "said", "contrast", "lexicon", "lift", "rival_lexicon", "rival_lift", "rival_unknown"]
    stage = "read" if "read" in evidence else "asked" if "yes" in evidence else "quick"
    names += {"read": ["read", "yes", "rival_yes"], "asked": ["yes", "rival_yes"], "quick": []}[stage]
    inputs = {name: evidence.get(name, 0.0) for name in names}
    cloze = evidence.get("cloze", -LARGEST) + LARGEST
    inputs |= {"cloze": cloze, "lone_cloze": cloze * inputs["lone"], f"is_{rival.claim.kind}": 1.0}
    return f"rival, {stage}", inputs


def any_false(findings: Sequence[Finding]) -> float:
    """A thing that is named twice is one chance of being wrong."""
    doubts = {f.claim.question: f.doubt for f in sorted(findings, key=lambda finding: finding.doubt)}
    return 1 - math.prod(1 - doubt for doubt in doubts.values())


def sentence_inputs(findings: Sequence[Finding], whole: float) -> tuple[str, Evidence]:
    """For a caption of one sentence, of which the model was also asked whether it is true."""
    answers = [f.evidence["yes"] for f in findings if "yes" in f.evidence and not f.claim.negated]
    inputs = {"claims": log_odds(any_false(findings)), "true": whole, "yes": min(answers, default=NEUTRAL)}
    return "sentence", _clipped(inputs)


@dataclass(frozen=True)
class ClaimJudge:
    weights: Mapping[str, Mapping[str, float]]  # by regression, then by input; "constant" is the intercept

    def odds(self, regression: str, inputs: Evidence) -> float:
        weights = self.weights[regression]
        return weights["constant"] + sum(weights.get(name, 0.0) * value for name, value in inputs.items())

    def chance(self, finding: Finding) -> float:
        """That the claim is false, if it is meant in earnest and the things that it speaks of are there."""
        if "taught" in finding.evidence:  # the user has said that it is true
            return 0.0
        for rival in finding.rivals:
            rival.odds = self.odds(*rival_inputs(rival))
        firm = max(FIRM_NO - max(_answers(finding).values(), default=FIRM_NO), 0.0)
        return probability(self.odds(*claim_inputs(finding)) + FIRMNESS * firm)

    def weigh(self, findings: Sequence[Finding]) -> None:
        """Set each doubt.

        Where a thing is not there, the blame is its own, and not its colour's or its place's.
        """
        chances = [self.chance(finding) for finding in findings]
        absent = {
            f.claim.question: chance
            for f, chance in zip(findings, chances, strict=True)
            if f.claim.kind == "object"
        }
        for finding, chance in zip(findings, chances, strict=True):
            there = 1 - max((absent.get(thing, 0.0) for thing in finding.claim.things), default=0.0)
            finding.doubt = chance * there * (HEDGED if finding.claim.hedged else 1.0)

    def overall(self, findings: Sequence[Finding], whole: float | None) -> float:
        """That something in a caption is false. It is never below the doubt of a doubted claim."""
        if whole is None:
            return any_false(findings)
        doubted = [finding.doubt for finding in findings if finding.doubt >= THRESHOLD]
        return max([probability(self.odds(*sentence_inputs(findings, whole))), *doubted])


@cache
def default_judge() -> ClaimJudge:
    return ClaimJudge(json.loads(WEIGHTS.read_bytes()))
