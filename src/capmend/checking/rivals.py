"""The words that the models would rather have in a claim's place, and the evidence for each of them."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from capmend.checking.evidence import UNLISTED, passage, read_on
from capmend.checking.findings import Evidence, Finding, Rival
from capmend.checking.gate import Gate
from capmend.checking.topics import opposites
from capmend.checking.witness import Witness
from capmend.text.inflection import inflections
from capmend.text.tokenizer import tokenize
from capmend.vlm.interface import DESCRIBE, Passage, Prompt

MOST_RIVALS = 2  # of a claim; each costs about as much as a question
LEGIBLE = 0.4  # the least chance of each token of a text that the model has read, and not guessed
LONGEST_TEXT = 10  # tokens
_QUOTATION_ENDS = re.compile(r'["”\n]')


def compare(witness: Witness, findings: Sequence[Finding], caption: str) -> None:
    """Give each finding its rivals."""
    for finding in findings:
        finding.evidence["compared"] = 1.0
        gate, word = Gate(finding.claim.text), finding.claim.word
        swaps = ((new, gate.swap((word.start, word.end), new)) for new in _words(witness, finding, caption))
        finding.rivals = list(islice((Rival(new, fix) for new, fix in swaps if fix), MOST_RIVALS))
    pairs = [(finding, rival) for finding in findings for rival in finding.rivals]
    for finding, rival in pairs:
        rival.evidence = {"rival": 1.0} | _of_words(witness, finding, rival)
    if witness.reads:
        passages = [each for pair in pairs for each in _passages(*pair)]
        seen, unseen = iter(witness.read(passages)), iter(witness.read_blind(passages))
        answers = witness.ask([finding.claim.question_with(rival.word) for finding, rival in pairs])
        for (finding, rival), yes in zip(pairs, answers, strict=True):
            gain, blind = (-next(readings).log_prob + next(readings).log_prob for readings in (seen, unseen))
            rival.evidence |= {"gain_read": gain, "gain_lift": gain - blind, "rival_yes": yes or 0.0}
            rival.evidence["gain_yes"] = (yes or 0.0) - finding.evidence.get("yes", 0.0)


def _words(witness: Witness, finding: Finding, caption: str) -> Iterator[str]:
    """The likeliest first, and no synonyms."""
    claim = finding.claim
    if claim.negated or not claim.replaceable:
        return
    if claim.kind == "text":
        yield from _read_text(witness, finding, caption)
    likely = sorted(finding.suggested, key=finding.suggested.__getitem__, reverse=True)
    for word in dict.fromkeys([*likely, *(opposites(claim.word.word) * (claim.kind == "relation"))]):
        if claim.topic or not (witness.cloze and witness.cloze.are_synonyms(claim.word.word, word)):
            yield word


def _read_text(witness: Witness, finding: Finding, caption: str) -> Iterator[str]:
    """What the model itself reads in the place of a quotation, unless the caption quotes that elsewhere."""
    claim = finding.claim
    if not (witness.vlm and witness.reads and claim.word.tag == "QUO"):
        return
    place = passage(claim.text, claim.word.start, claim.word.end)
    quoted, said = claim.word.word.lower(), caption.lower()
    first, log_prob = next(iter(witness.read([place])[0].likely.items()), ("", UNLISTED))
    if log_prob < math.log(LEGIBLE) or (f'"{first}' in said and not quoted.startswith(first)):
        return  # writing is dear, and the first token already shows that nothing would come of it
    beginning = place.beginning
    prompt = Prompt(DESCRIBE, LONGEST_TEXT, beginning, enough=lambda reply: _is_closed(reply, beginning))
    (reply,) = witness.vlm.write([witness.view], [prompt])
    text = _QUOTATION_ENDS.split(reply.text.removeprefix(beginning))[0].strip(" .,")
    new, old, everything = ("".join(filter(str.isalnum, each)) for each in (text.lower(), quoted, said))
    legible = _is_closed(reply.text, beginning) and min(reply.chances[:-1], default=0) >= LEGIBLE
    if legible and new not in everything and old not in new:
        yield text


def _is_closed(reply: str, beginning: str) -> bool:
    return bool(_QUOTATION_ENDS.search(reply.removeprefix(beginning)))


def _passages(finding: Finding, rival: Rival) -> tuple[Passage, Passage]:
    """The place and the next few words, as they are and as they would be."""
    old, (start, end) = finding.claim.text, rival.fix.span
    new = old[:start] + rival.fix.new + old[end:]
    end = read_on(old, end)
    return passage(old, start, end), passage(new, start, end + len(new) - len(old))


def _of_words(witness: Witness, finding: Finding, rival: Rival) -> Evidence:
    """How the rival stands to the claim's word, and what the cloze model makes of it in that place."""
    claim, new = finding.claim, rival.word
    evidence = {
        "suggested": max(math.log(finding.suggested.get(new) or math.exp(UNLISTED)), UNLISTED),
        "said": float(not inflections(new).isdisjoint(tokenize(claim.text))),
    }
    if finding.probed:
        evidence["rival_probe"] = finding.probed.get(new, UNLISTED)
    if witness.cloze and (reading := witness.reading(claim.text, claim.word.start)):
        vocabulary, own = witness.cloze.vocabulary, reading.word
        if forms := [vocabulary.ids[form] for form in sorted({new, *inflections(new)}) if form in vocabulary]:
            other = max(forms, key=reading.seeing.__getitem__)
            evidence |= {
                "gain_cloze": float(max(reading.seeing[other] - reading.seeing[own], UNLISTED)),
                "gain_support": float(reading.support[other] - reading.support[own]),
                "gain_lexicon": float(reading.lexicon[other] - reading.lexicon[own]),
                "contrast": witness.cloze.relations.contrast(own, other),
            }
    return evidence
