"""Claims, evidence, verdicts, fixes. Dearer evidence is sought only where the cheaper left doubt."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from capmend.checking import evidence, rivals
from capmend.checking.claims import LONGEST_SENTENCE, find_claims, whole_phrase
from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.critique import criticise
from capmend.checking.examination import Examination
from capmend.checking.findings import Finding
from capmend.checking.fixes import offer_fixes
from capmend.checking.judge import Judge
from capmend.checking.rules import find_faults
from capmend.checking.rules.fault import SURE
from capmend.checking.witness import Witness
from capmend.text.spans import sentences
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features
from capmend.vlm import View, VisionLanguageModel

# The chances of being false from which a claim is asked about, and compared with its rivals. They were
# chosen on the dev captions, to keep a check within its cost.
WORTH_ASKING, WORTH_COMPARING = 0.06, 0.2
READ = 2.0  # the lift, in nats, from which the model has read a quoted text in the image
NAMED = 5  # words in a note


@dataclass(frozen=True)
class Checker:
    cloze: ClozeChecker | None
    vlm: VisionLanguageModel | None
    judge: Judge

    @cached_property
    def _grey(self) -> View:
        assert self.vlm
        return self.vlm.look(Image.new("RGB", (self.vlm.size, self.vlm.size), "grey"))

    def witness(self, image: Features, trusted: Collection[str] = ()) -> Witness:
        vlm = self.vlm if image.picture else None
        return Witness(image, self.cloze, vlm, lambda: self._grey, trusted)

    def examine(self, witness: Witness, caption: str) -> Examination:
        examination = self.find(witness, caption)
        findings = examination.findings
        if examination.is_broken or examination.skipped:
            return examination
        if witness.vlm and not witness.reads:
            criticise(witness, caption, findings)
        else:
            self._gather(witness, caption, findings)
        if unjudged := [finding for finding in findings if not _is_judged(finding)]:
            examination.notes.append(f"could not judge {_listed(f.claim.word.text for f in unjudged)}")
        for finding in findings:
            words = tokenize(caption[slice(*finding.claim.span)])
            if not _is_judged(finding) or any(word in witness.trusted for word in words):
                finding.odds = 0.0
        _blame(findings)
        offer_fixes(witness, caption, findings)
        return examination

    def find(self, witness: Witness, caption: str) -> Examination:
        """The claims and the broken text, before any model has seen the image."""
        examination = Examination(caption, [], find_faults(caption), [], skipped=False)
        if examination.is_broken:
            return examination
        text = caption
        for start, end in (fault.span for fault in examination.faults if fault.doubt >= SURE):
            text = text[:start] + " " * (end - start) + text[end:]
        found, count = find_claims(text, self.cloze.visible if self.cloze else ()), len(sentences(text))
        unread = {"not in English": found.foreign, f"over {LONGEST_SENTENCE:,} characters": found.overlong}
        if witness.vlm and witness.vlm.multilingual:
            found.claims += [whole_phrase(caption, span) for span in unread.pop("not in English")]
        for cause, spans in unread.items():
            share = f" in {len(spans)} of {count} sentences" * (len(spans) < count)
            examination.notes += [f"not checked{share}: {cause}"] * bool(spans)
        examination.notes += ["there is no caption"] * (not caption.strip())
        examination.findings = [
            Finding(claim) for claim in sorted(found.claims, key=lambda claim: claim.span)
        ]
        examination.skipped = sum(map(len, unread.values())) >= count
        return examination

    def _gather(self, witness: Witness, caption: str, findings: list[Finding]) -> None:
        def suspects(least: float) -> list[Finding]:
            self.judge.weigh(findings)
            return [finding for finding in findings if finding.chance >= least]

        for finding in findings:
            evidence.glance(witness, finding)
        if witness.vlm and findings:
            evidence.proofread(witness, [finding for finding in findings if not finding.claim.negated])
            denials = [finding for finding in findings if finding.claim.negated]
            evidence.question(witness, suspects(WORTH_ASKING) + denials, findings)
        rivals.compare(witness, suspects(WORTH_COMPARING), caption)
        self.judge.weigh(findings)


def _is_judged(finding: Finding) -> bool:
    """Text that the model cannot read is not false, and neither is a word that no model knows."""
    if finding.claim.kind == "text" and "objected" not in finding.evidence:
        return bool(finding.rivals) or finding.evidence.get("lift", 0.0) >= READ
    return not finding.evidence.keys().isdisjoint(("known", "read", "asked", "objected"))


def _blame(findings: list[Finding]) -> None:
    """If there is no car, only "car" is doubted in "a red car"."""
    things = {(f.claim.sentence, f.claim.question): f.chance for f in findings if f.claim.kind == "object"}
    for finding in findings:
        absent = max(
            (things.get((finding.claim.sentence, thing), 0.0) for thing in finding.claim.things), default=0
        )
        finding.doubt = finding.chance * (1 - absent)


def _listed(words: Iterable[str]) -> str:
    names = list(dict.fromkeys(words))
    return ", ".join(names[:NAMED]) + " and more" * bool(names[NAMED:])
