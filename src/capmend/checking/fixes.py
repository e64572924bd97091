"""The fix for each doubted claim, and how sure it is."""

from collections.abc import Sequence

from capmend.checking.findings import Finding, Rival
from capmend.checking.gate import Gate
from capmend.checking.judge import THRESHOLD
from capmend.checking.witness import Witness
from capmend.results import Fix
from capmend.text.neutral import GENDERED
from capmend.text.tags import all_tags, cut_tag

# These were chosen on the dev captions.
CONFIDENCE = 0.85  # from which `edit` applies a fix
BELIEVED = 0.1  # the chance of being false below which no fix may lose a claim
MANY_CLAIMS = 80  # in a caption with more claims, each must be surer, or the harm would grow with length
WORTH_OFFERING = 0.3  # a rival's share of the doubt from which it is offered before a cut
# The harm of changing one false word for another, and of cutting true words. Changing a true word is 1.
STILL_FALSE, LOST = 0.4, 1.5
OFFER = 0.5  # the highest confidence of a fix that only a person should apply


def offer_fixes(witness: Witness, caption: str, findings: Sequence[Finding]) -> None:
    doubted = [finding for finding in findings if finding.doubt >= THRESHOLD]
    if not doubted:
        return
    absent = {finding.claim.question for finding in doubted if finding.claim.kind == "object"}
    asserted = (f for f in findings if f.claim.kind != "object" or f.claim.introduced)  # not "the floor"
    believed = [f.claim.span for f in asserted if f.chance < BELIEVED and absent.isdisjoint(f.claim.things)]
    named = {f.claim.word.lemma for f in findings if f.claim.kind == "object"}
    gate = Gate(caption, believed, witness.fluency if witness.reads else None)
    tagged, caution = all_tags(caption) is not None, max(len(findings) / MANY_CLAIMS, 1)
    for finding in (finding for finding in doubted if not finding.claim.negated):
        claim, rival = finding.claim, finding.best_rival
        asserts = claim.kind == "attribute" or claim.introduced
        if rival and claim.kind == "object" and rival.word in named:
            rival = None  # the model only suggests what it does see; the thing was invented, not mistaken
        swap = rival and _swap(gate, finding, rival, tagged)
        promising = swap and rival and rival.odds >= WORTH_OFFERING * finding.odds
        if not promising and (cut := _cut(gate, finding, tagged)):
            finding.fix, gain, harm = cut, finding.odds, LOST
            safe = asserts and finding.evidence.get("yes", 0.0) < 0
        elif swap and rival:
            finding.fix, gain, harm = swap, rival.odds, 1.0
            gendered = not GENDERED.isdisjoint((claim.word.word, rival.word))
            safe = claim.kind not in ("text", "sentence") and not gendered and (bool(rival.word) or asserts)
        else:
            continue
        confidence = gain / (gain + caution * harm + STILL_FALSE * (finding.odds - gain))
        finding.confidence = confidence if safe and not claim.hedged else min(confidence, OFFER)
    _rename_everywhere_or_nowhere(findings)


def _rename_everywhere_or_nowhere(findings: Sequence[Finding]) -> None:
    """A caption must not begin with a cat and go on with "the dog"."""
    mentions: dict[str, list[Finding]] = {}
    for finding in (finding for finding in findings if finding.claim.kind == "object"):
        mentions.setdefault(finding.claim.word.lemma, []).append(finding)
    for same in mentions.values():
        names = {f.best_rival.word if f.best_rival and f.fix and f.fix.new else None for f in same}
        least = min(OFFER if len(names) > 1 else 1.0, *(finding.confidence for finding in same))
        for finding in (finding for finding in same if finding.fix and finding.fix.new):
            finding.confidence = least if least > OFFER else min(finding.confidence, OFFER)


def _swap(gate: Gate, finding: Finding, rival: Rival, tagged: bool) -> Fix | None:
    start, (first, last) = finding.claim.sentence[0], rival.fix.span
    place = start + first, start + last
    if not rival.word:
        return None if tagged else gate.cut(place)
    if tagged:
        return Fix(span=place, new=rival.fix.new)
    return gate.swap(place if "objected" in finding.evidence else finding.claim.word_span, rival.word)


def _cut(gate: Gate, finding: Finding, tagged: bool) -> Fix | None:
    claim = finding.claim
    if tagged:
        return cut_tag(gate.caption, claim.sentence[0]) if claim.kind == "object" else None
    must_stay = claim.kind in ("text", "sentence") or claim.word.word in ("a", "an")
    return None if must_stay else gate.cut(claim.span)
