"""What stays of a draft."""

from capmend.checking.cuts import endings, picks_one
from capmend.checking.enforcing import BELIEVED
from capmend.checking.examination import Examination
from capmend.checking.judge import THRESHOLD
from capmend.checking.rules import find_faults
from capmend.text.parsing import parse
from capmend.text.spans import sentences

EARLY_WORDS = 70  # after which a sentence must earn its place; chosen on coco-6k's dev photos


def unbroken(text: str) -> str:
    """Without its repeats, chatter and the like."""
    return Examination(text, [], find_faults(text), [], skipped=False).repaired(0).text


def pruned(examination: Examination) -> str:
    """The sentences of a paragraph that stay. A model invents more, and says less, the longer it writes.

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
        follows = bool(sentence) and wanted and (follows or not _refers_back(sentence))
        if follows:
            kept.append(sentence)
            named |= things
    return " ".join(kept)


def _before(sentence: str, position: int) -> str:
    """The most of a sentence that is whole and ends at a comma before `position`, or nothing."""
    parts = (cut.made(sentence) for cut in endings(parse(sentence)) if cut.safe)
    return next((part for part in parts if sentence[:position].startswith(f"{part[:-1]},")), "")


def _refers_back(sentence: str) -> bool:
    """Whether its subject is "it", "her hat", "one of them" or the like."""
    parsed = parse(sentence)
    if (i := parsed.subject(0)) is None:
        return False
    opener = parsed[i].tokens[0]
    return picks_one(parsed[i]) or opener.tag == "DPS" or opener.word in ("these", "those")
