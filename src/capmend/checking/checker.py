"""Claims, evidence, verdicts. Each dearer kind of evidence is sought only where the last left doubt."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from capmend.checking.claims import LONGEST_SENTENCE, find_claims, whole_sentence
from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.evidence import REPLACEABLE, Witness, visible_words
from capmend.checking.findings import Finding
from capmend.checking.gate import Gate
from capmend.checking.judge import THRESHOLD, ClaimJudge
from capmend.results import Checked, Claim
from capmend.support.odds import probability
from capmend.text.spans import sentences
from capmend.vision.features import Features
from capmend.vlm import VisionLanguageModel

# The doubts from which the vision-language model is asked, and then asked again and for rivals.
WORTH_ASKING, WORTH_CONFIRMING = 0.005, 0.02
AFFIRMED = 3.0  # the answer, in log-odds (95%), from which a thing is there, whatever would read better
NAMED = 5  # words in a note
DIGITS = 4


@dataclass
class Examination:
    caption: str
    findings: list[Finding]
    notes: list[str]
    skipped: bool  # whether no sentence could be checked
    doubt: float = 0.0

    @property
    def lone(self) -> bool:
        return len(sentences(self.caption)) == 1

    def result(self) -> Checked:
        return Checked(
            caption=self.caption,
            doubt=None if self.skipped else round(self.doubt, DIGITS),
            claims=tuple(map(self._claim, self.findings)),
            note="; ".join(self.notes) or None,
        )

    def _claim(self, finding: Finding) -> Claim:
        span, doubt = finding.claim.span, round(finding.doubt, DIGITS)
        reasons = _reasons(finding) if doubt >= THRESHOLD else ()
        return Claim(
            span=span,
            text=self.caption[slice(*span)],
            kind=finding.claim.kind,
            doubt=doubt,
            doubted=doubt >= THRESHOLD,
            reasons=reasons,
        )


@dataclass(frozen=True)
class Checker:
    cloze: ClozeChecker | None
    vlm: VisionLanguageModel | None
    judge: ClaimJudge

    @cached_property
    def visible(self) -> frozenset[str]:
        return visible_words(self.cloze)

    def witness(self, image: Features, trusted: Collection[str] = ()) -> Witness:
        return Witness(image, self.cloze, self.vlm if image.picture else None, trusted, self.visible)

    def examine(self, witness: Witness, caption: str) -> Examination:
        examination = self.find(witness, caption)
        findings = examination.findings
        if witness.vlm:
            witness.answer([f for f in findings if self.is_open(f)])
            witness.confirm(
                [f for f in findings if "yes" in f.evidence and self.judge.chance(f) >= WORTH_CONFIRMING]
            )
        witness.compare([f for f in findings if self.has_rivals(f, examination)], caption, examination.lone)
        self.judge.weigh(findings)
        gate = Gate(caption)
        for finding in (f for f in findings if f.doubt >= THRESHOLD and not f.claim.negated):
            rival, span = finding.best_rival, finding.claim.word_span
            likely = rival and probability(rival.odds) >= finding.doubt / 2
            finding.fix = gate.swap(span, rival.word) if rival and likely else gate.cut(span)
        earnest = any("yes" in f.evidence and not f.claim.hedged for f in findings)
        whole = witness.answer_whole(caption.strip()) if examination.lone and earnest else None
        examination.doubt = self.judge.overall(findings, whole)
        unjudged = [
            f.claim.word.text
            for f in findings
            if "unknown" in f.evidence and not {"yes", "taught"} & f.evidence.keys()
        ]
        if names := list(dict.fromkeys(unjudged)):
            examination.notes.append(
                f"could not judge {', '.join(names[:NAMED])}" + " and more" * bool(names[NAMED:])
            )
        return examination

    def find(self, witness: Witness, caption: str) -> Examination:
        """The claims, with the evidence that costs next to nothing."""
        found, notes, count = find_claims(caption, self.visible), [], len(sentences(caption))
        claims, unread = found.claims, len(found.overlong)
        if witness.vlm and witness.vlm.multilingual:
            claims = sorted(
                [*claims, *(whole_sentence(caption, span) for span in found.foreign)],
                key=lambda claim: claim.span,
            )
        elif found.foreign:
            unread += len(found.foreign)
            notes.append(f"not checked{_share(len(found.foreign), count)}: not in English")
        if found.overlong:
            notes.append(
                f"not checked{_share(len(found.overlong), count)}: over {LONGEST_SENTENCE:,} characters"
            )
        words = len(caption.split())
        context = {"lone": float(count == 1), "length": math.log1p(words)}
        context["wordiness"] = math.log((words + 1) / (len({claim.question for claim in claims}) + 1))
        findings = [Finding(claim, context | witness.cheap(claim, caption, count == 1)) for claim in claims]
        return Examination(caption, findings, notes if count else ["there is no caption"], unread == count)

    def is_open(self, finding: Finding) -> bool:
        """Whether to ask. Cheap evidence knows only the captioner's words, and one sentence costs little."""
        if "taught" in finding.evidence:
            return False
        always = "unknown" in finding.evidence or finding.evidence["lone"]
        return bool(always) or self.judge.chance(finding) >= WORTH_ASKING

    def has_rivals(self, finding: Finding, examination: Examination) -> bool:
        """Past the first sentence, a false object was invented more often than mistaken for another."""
        claim = finding.claim
        if claim.kind not in REPLACEABLE or claim.negated or "taught" in finding.evidence:
            return False
        if "yes" not in finding.evidence:
            return bool(finding.evidence["lone"])
        opening = claim.opens(examination.caption)
        mistakable = claim.kind != "object" or (opening and finding.evidence["yes"] < AFFIRMED)
        return "true" in finding.evidence and mistakable


def _share(part: int, whole: int) -> str:
    return "" if part == whole else f" in {part} of {whole} sentences"


def _reasons(finding: Finding) -> tuple[str, ...]:
    evidence, word, reasons = finding.evidence, finding.claim.word.word, []
    if "yes" in evidence:
        reasons.append(_answer(finding.claim.question.direct, evidence["yes"]))
    if "true" in evidence:
        reasons.append(_answer(f"{finding.claim.question.statement} Is that true?", evidence["true"]))
    if evidence.get("lift", 0.0) < 0 and not finding.claim.negated:
        reasons.append(f'Captions of images like this one seldom say "{word}".')
    if (rival := finding.best_rival) and probability(rival.odds) >= finding.doubt / 2:
        reasons.append(
            f'"{rival.word}" suits this place in the sentence, and the image, better than "{word}".'
        )
        if "rival_yes" in rival.evidence:
            reasons.append(_answer(rival.claim.question.direct, rival.evidence["rival_yes"]))
    return tuple(reasons)


def _answer(question: str, odds: float) -> str:
    return f'Asked "{question}", the model says {"yes" if odds > 0 else "no"} ({probability(abs(odds)):.0%}).'
