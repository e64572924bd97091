"""The evidence on a claim as it stands, from the cheapest kind to the dearest.

It depends on the image, the claim's own sentence and where that stands, and not on the other sentences.
"""

import math
import re
from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from statistics import fmean

import numpy as np

from capmend.checking.alternatives import gathered, usual_form
from capmend.checking.claims import is_alive
from capmend.checking.cloze.checker import RAREST
from capmend.checking.findings import Assertion, Finding
from capmend.checking.questions import inflected_name
from capmend.checking.topics import spelt
from capmend.checking.witness import Witness
from capmend.vlm.interface import Passage

# Asked for a description, a model never starts with "Two dogs". After these words it may.
LEAD_IN = "In this image,"
_FOLLOWING = re.compile(r"(?:\s*\S+){0,3}")  # the three words after a claim's word show whether it fits
LATE = 400  # characters into a caption, by when a model invents about as much as it ever will
AROUND = 6  # words that are read for a claim: two before it, its own, and those three
UNLISTED = -10.0  # about the log-probability of the likeliest word that a reading leaves out
FROM_CLOZE = 48  # words that the cloze model suggests for a place: as many as a reading lists


def glance(witness: Witness, finding: Finding) -> None:
    """What the claim is, and what the model's own captions of similar images make of its word."""
    claim, evidence = finding.claim, finding.evidence
    traits = {claim.kind: True, claim.topic: True, "hedged": claim.hedged, "introduced": claim.introduced}
    traits |= {"single": spelt(claim.word.word) == "one"}
    traits |= {"alive": is_alive(claim.thing), "transitive": len(claim.things) > 1}
    evidence |= {name: 1.0 for name, holds in traits.items() if name and holds}
    evidence["late"] = 2 * min(claim.span[0] / LATE, 1.0)
    evidence["concrete"] = claim.word.concreteness or 0.0
    if witness.cloze and not claim.negated and (reading := witness.reading(claim.text, claim.word.start)):
        word, seeing, words = reading.word, reading.seeing, witness.cloze.vocabulary.words
        likely = {words[i]: float(seeing[i]) for i in np.argsort(-seeing, kind="stable")[:FROM_CLOZE]}
        evidence |= {
            "known": 1.0,
            "common": float(witness.cloze.log_rate[word]) - math.log(RAREST),
            "lexicon": float(reading.lexicon[word]),
            "mention": float(reading.lift[word]),
            "support": float(reading.support[word]),
            "cloze_margin": _margin(finding, likely, float(seeing[word])),
        }


def proofread(witness: Witness, findings: Sequence[Finding]) -> None:
    """Read each sentence beside the image and beside a grey one. The difference is what the image adds."""
    passages = []
    for claim in (finding.claim for finding in findings):
        start, end = claim.word.start, claim.word.end
        edges = _read_back(claim.text, start), start, end, read_on(claim.text, end)
        passages += [passage(claim.text, *span) for span in pairwise(edges)]
    seen, unseen = iter(witness.read(passages)), iter(witness.read_blind(passages))
    for finding in findings:
        (before, word, after), blind = [*islice(seen, 3)], [each.log_prob for each in islice(unseen, 3)]
        finding.evidence |= {
            "read": 1.0,
            "log_prob": word.log_prob,
            "lift": word.log_prob - blind[1],
            "lift_before": before.log_prob - blind[0],
            "lift_after": after.log_prob - blind[2],
            "usual": sum(blind) / AROUND,
            "margin": _margin(finding, word.likely, word.log_prob),
        }
    for _, group in groupby(findings, lambda finding: finding.claim.sentence):
        lifts = {finding: math.asinh(finding.evidence["lift"]) for finding in group}
        total, usual = sum(lifts.values()), fmean(finding.evidence["usual"] for finding in lifts)
        for finding, lift in lifts.items():
            finding.evidence |= {"lift_others": (total - lift) / len(lifts), "usual_sentence": usual}


def question(witness: Witness, suspects: Sequence[Finding], everything: Sequence[Finding]) -> None:
    """Ask whether each suspect holds, and whether the things that it speaks of are there at all."""
    questions = dict.fromkeys(asked for f in suspects for asked in (f.claim.question, *f.claim.things))
    witness.ask(list(questions))
    findings = [finding for finding in everything if finding.claim.question in questions]
    for finding in findings:
        yes, *things = (odds or 0.0 for odds in witness.ask([finding.claim.question, *finding.claim.things]))
        finding.evidence |= {"asked": 1.0, "yes": -yes if finding.claim.negated else yes}
        finding.evidence |= {"thing": min(things)} if things else {}
    probes = {finding: asked for finding in findings if (asked := probe(finding.claim))}
    for finding, answer in zip(probes, witness.read(list(probes.values())), strict=True):
        claim = finding.claim
        finding.probed = gathered(claim, answer.likely)
        own = finding.probed.get(usual_form(claim.kind, claim.word.word), UNLISTED)
        finding.evidence |= {
            "probed": 1.0,
            "probe": own,
            "probe_margin": _margin(finding, answer.likely, own),
        }


def passage(sentence: str, start: int, end: int) -> Passage:
    """The words from `start` to `end`, after those before them."""
    led = f" {sentence[:1].lower()}{sentence[1:]}"
    beginning, whole = (" ".join((LEAD_IN + led[: stop + 1]).split()) for stop in (start, end))
    return Passage(beginning, whole[len(beginning) :])


def _read_back(sentence: str, start: int) -> int:
    """Where the two words before `start` begin, with their space."""
    pieces = sentence[:start].rsplit(None, 2)
    return len(pieces[0]) if len(pieces) > 2 else 0


def read_on(sentence: str, end: int) -> int:
    """Where the few words that follow `end` finish."""
    found = _FOLLOWING.match(sentence, end)
    return found.end() if found else end


def probe(claim: Assertion) -> Passage | None:
    """An open question that the claim's word answers. A small model says yes to almost any colour."""
    thing = claim.thing
    asked = {
        "colour": ("It is", f"What color is the {thing}?"),
        "material": ("It is made of", f"What is the {thing} made of?"),
        "number": ("", f"How many {inflected_name(thing, plural=True)} are there?"),
        "action": (f"The {thing} is", f"What is the {thing} doing?"),
    }.get(claim.topic or claim.kind)
    if claim.word.word in ("left", "right"):
        asked = "It is on the", f"Is the {thing} on the left or on the right?"
    return Passage(asked[0], "", asked[1]) if asked and thing else None


def _margin(finding: Finding, likely: dict[str, float], own: float) -> float:
    """How much likelier a model finds another word for the place. The words are kept as suggestions."""
    others = gathered(finding.claim, likely)
    own = max(own, others.pop(usual_form(finding.claim.kind, finding.claim.word.word), own))
    finding.suggest(others)
    return max(others.values(), default=UNLISTED) - max(own, UNLISTED)
