"""Which sentences of a drafted paragraph stay. A model invents more, and says less, the longer it writes."""

from capmend.checking.checker import Examination
from capmend.checking.deletion import refers_back, trailing_parts
from capmend.checking.judge import THRESHOLD
from capmend.checking.repairs import BELIEVED
from capmend.text.spans import sentences

EARLY_WORDS = 70  # after which a sentence must earn its place; chosen on coco-6k's dev photos


def pruned(examination: Examination) -> str:
    """No one's own words are at stake, so it cuts only where grammar cannot break.

    The first sentence stays, to be repaired. Another early one ends at a comma before its first doubt, or
    goes. A late one stays only if all of it is believed, and it names a new thing or little has been kept.
    """
    draft, kept, named, follows = examination.caption, list[str](), set[str](), True
    for start, end in sentences(draft):
        sentence, early = draft[start:end], len(draft[:start].split()) < EARLY_WORDS
        findings = [finding for finding in examination.findings if finding.claim.sentence == (start, end)]
        doubted = [f.claim.span[0] - start for f in findings if f.doubt >= (THRESHOLD if early else BELIEVED)]
        if kept and doubted:
            sentence = _before(sentence, min(doubted)) if early else ""
        things = {
            claim.word.lemma
            for claim in (finding.claim for finding in findings)
            if claim.kind == "object" and not claim.negated and claim.span[1] - start <= len(sentence)
        }
        wanted = early or not things <= named or len(" ".join(kept).split()) < EARLY_WORDS
        follows = bool(sentence) and wanted and (follows or refers_back(sentence) is None)
        if follows:
            kept.append(sentence)
            named |= things
    return " ".join(kept)


def _before(sentence: str, position: int) -> str:
    """The most of a sentence that is whole and ends at a comma before `position`, or nothing."""
    parts = trailing_parts(sentence)
    return next((part for part in parts if sentence[:position].startswith(f"{part[:-1]},")), "")
