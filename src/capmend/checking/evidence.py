"""Named numbers for each claim: from the trained model, from what was taught, and from a vision-language
model.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
from PIL import Image

from capmend.checking.claims import Assertion, Question, find_claims
from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.cloze.judge import Verdict
from capmend.checking.cloze.reading import Reading
from capmend.checking.cloze.relations import SYNONYM
from capmend.checking.cloze.sentence import Sentence
from capmend.checking.findings import Evidence, Finding, Rival
from capmend.support.odds import log_odds
from capmend.text.spans import Span
from capmend.text.splicing import replaced
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features
from capmend.vlm import View, VisionLanguageModel

REPLACEABLE = ("object", "attribute", "count", "action")
SUGGESTED, FROM_CLOZE = 8, 3  # candidates for one place, from the vision-language model and the cloze model
SCORED, ASKED = 5, 2  # of them, how many are read in the sentence, and how many of those are asked about
READ_ON = 3  # words after a candidate, which show whether it fits
UNPROPOSED = -7.0  # about the least log-odds that the cloze model gives a word that it does propose
FITTING = 0.01  # the least probability of a synonym in the place of a banned word
QUARTER = 0.6  # of each side: a closer look takes four crops, which overlap so that no small thing is cut
SEEN = 2.0  # the answer on a crop, in log-odds, from which a thing is there; chosen on the dev captions
GROUNDED = 0.3  # the agreement between captions of one image from which a word names something visible


def visible_words(cloze: ClozeChecker | None) -> frozenset[str]:
    """What the model's own collection shows to be visible, such as "rises" in captions of charts."""
    if cloze is None:
        return frozenset()
    reader = cloze.reader
    return frozenset(
        reader.vocabulary.decode(np.flatnonzero(reader.relations.agreement >= GROUNDED).tolist())
    )


@dataclass(eq=False)
class Witness:
    """All that can be learnt of one image. Nothing is computed twice, whichever caption asks."""

    image: Features
    cloze: ClozeChecker | None
    vlm: VisionLanguageModel | None
    trusted: Collection[str] = ()
    visible: Collection[str] = ()
    answers: dict[str, float | None] = field(default_factory=dict)
    _quarters: dict[tuple[float, float], View] = field(default_factory=dict)
    _found: dict[str, bool] = field(default_factory=dict)
    _readings: dict[str, Reading | None] = field(default_factory=dict)
    _verdicts: dict[tuple[str, bool], list[Verdict]] = field(default_factory=dict)
    _scores: dict[tuple[str, str], float] = field(default_factory=dict)
    _suggestions: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def view(self) -> View:
        assert self.vlm and self.image.picture
        return self.vlm.look(self.image.picture(self.vlm.size))

    def reading(self, sentence: str) -> Reading | None:
        if self.cloze and sentence not in self._readings:
            words = Sentence.of(sentence, self.cloze.reader.vocabulary, self.trusted)
            self._readings[sentence] = self.cloze.reader.read(self.image, [words])[0] if words else None
        return self._readings.get(sentence)

    def verdicts(self, sentence: str, lone: bool) -> list[Verdict]:
        """The cloze model learnt from one-sentence captions, so only those get its dearer second look."""
        if (sentence, lone) not in self._verdicts:
            reading = self.reading(sentence)
            found = self.cloze.verdicts(self.image, reading, look=lone) if self.cloze and reading else []
            self._verdicts[sentence, lone] = found
        return self._verdicts[sentence, lone]

    def ask(self, questions: Sequence[str]) -> None:
        if new := [question for question in dict.fromkeys(questions) if question not in self.answers]:
            self.answers.update(zip(new, self.view.ask(new), strict=True))

    def look_closer(self, questions: Sequence[str]) -> set[str]:
        """Those that get a yes on some quarter of the image. In the whole, the model misses small things."""
        missing = [question for question in dict.fromkeys(questions) if question not in self._found]
        for corner in product((0.0, 1 - QUARTER), repeat=2):
            if missing and self.vlm:
                answers = self._quarter(*corner).ask(missing)
                self._found.update(
                    (q, (odds or 0.0) >= SEEN) for q, odds in zip(missing, answers, strict=True)
                )
                missing = [question for question in missing if not self._found[question]]
        return {question for question in questions if self._found.get(question)}

    @cached_property
    def _enlarged(self) -> Image.Image:
        assert self.vlm and self.image.picture
        return self.image.picture(math.ceil(self.vlm.size / QUARTER))

    def _quarter(self, left: float, top: float) -> View:
        if (left, top) not in self._quarters:
            assert self.vlm
            picture = self._enlarged
            x, y = int(left * picture.width), int(top * picture.height)
            ends = int((left + QUARTER) * picture.width), int((top + QUARTER) * picture.height)
            self._quarters[left, top] = self.vlm.look(picture.crop((x, y, *ends)))
        return self._quarters[left, top]

    def cheap(self, claim: Assertion, caption: str, lone: bool) -> Evidence:
        """What needs no vision-language model."""
        sentence = caption[slice(*claim.sentence)]
        evidence = self._word(sentence, claim.word.word)
        if any(word in self.trusted for word in tokenize(caption[slice(*claim.span)])):
            evidence["taught"] = 1.0
        if lone and (reading := self.reading(sentence)):
            rows = [
                row
                for row, place in enumerate(reading.places)
                if reading.sentence.words[place].start == claim.word.start
            ]
            evidence["support"] = float(reading.support[rows].sum())
        return evidence

    def _word(self, sentence: str, word: str) -> Evidence:
        reading = self.reading(sentence)
        if not (self.cloze and reading and word in self.cloze.reader.vocabulary):
            return {"unknown": 1.0}
        index = self.cloze.reader.vocabulary.ids[word]
        return {"lexicon": float(reading.lexicon[index]), "lift": float(reading.lift[index])}

    def synonyms(self, sentence: str, span: Span) -> list[str]:
        """For the word at `span`: those that the model's captions use for it and that fit its place, best
        first.
        """
        if not (self.cloze and (reading := self.reading(sentence))):
            return []
        reader, words = self.cloze.reader, reading.sentence.words
        for word, seeing, place in zip(reading.ids, reading.seeing, reading.places, strict=False):
            if (words[place].start, words[place].end) == span:
                partners = reader.relations.partners[word][reader.relations.overlap[word] >= SYNONYM]
                fitting = [
                    other
                    for other in partners
                    if reader.writable[other] and seeing[other] > math.log(FITTING)
                ]
                return reader.vocabulary.decode(sorted(fitting, key=seeing.__getitem__, reverse=True))
        return []

    def answer(self, findings: Sequence[Finding]) -> None:
        """Add the answer to each claim's question, and the least to those on the things that it speaks of."""
        self.ask([q.direct for f in findings for q in (f.claim.question, *f.claim.things)])
        for finding in findings:
            if (yes := self.answers[finding.claim.question.direct]) is not None:
                things = (self.answers[thing.direct] for thing in finding.claim.things)
                least = min((odds for odds in things if odds is not None), default=yes)
                finding.evidence |= {"yes": yes, "thing": least}

    def answer_whole(self, sentence: str) -> float | None:
        """Whether a sentence is true, which covers what its claims leave out."""
        question = Question("", sentence + "." * sentence[-1].isalnum()).indirect
        self.ask([question])
        return self.answers[question]

    def confirm(self, findings: Sequence[Finding]) -> None:
        """Add the answer to each claim in its other wording."""
        self.ask([finding.claim.question.indirect for finding in findings])
        for finding in findings:
            finding.evidence["true"] = self.answers[finding.claim.question.indirect] or 0.0

    def compare(self, findings: Sequence[Finding], caption: str, lone: bool) -> None:
        """Give each finding its rivals."""
        asked = [finding for finding in findings if "yes" in finding.evidence]
        beginnings = {
            finding: caption[finding.claim.sentence[0] : finding.claim.word_span[0]].rstrip()
            for finding in asked
        }
        if new := [text for text in dict.fromkeys(beginnings.values()) if text not in self._suggestions]:
            self._suggestions.update(zip(new, self.view.suggest(new, SUGGESTED), strict=True))
        for finding in findings:
            suggested = self._suggestions[beginnings[finding]] if finding in beginnings else []
            finding.rivals = self._rivals(finding, caption, lone, suggested)
            finding.evidence["compared"] = 1.0
        if asked:
            self._read(asked, caption)
            self.ask([rival.claim.question.direct for finding in asked for rival in finding.rivals])
        for finding in asked:
            for rival in finding.rivals:
                if (yes := self.answers[rival.claim.question.direct]) is not None:
                    rival.evidence |= {"yes": finding.evidence["yes"], "rival_yes": yes}
            finding.rivals = [rival for rival in finding.rivals if "yes" in rival.evidence]

    def _rivals(self, finding: Finding, caption: str, lone: bool, suggested: list[str]) -> list[Rival]:
        claim, sentence = finding.claim, caption[slice(*finding.claim.sentence)]
        proposed: dict[str, float] = {}
        if self.cloze and (reading := self.reading(sentence)):
            bar = log_odds(self.cloze.confidence)
            for verdict in sorted(self.verdicts(sentence, lone), key=lambda verdict: -verdict.odds):
                if (
                    verdict.kind == "wrong"
                    and reading.sentence.words[verdict.change.first].start == claim.word.start
                ):
                    proposed[verdict.change.tokens[0]] = verdict.odds - bar
        rivals: list[Rival] = []
        said = set(tokenize(caption))
        for word in dict.fromkeys([*list(proposed)[:FROM_CLOZE], *map(str.lower, suggested)]):
            if len(rivals) < SCORED and (rival := self._rival(claim, sentence, word)):
                gains = {f"rival_{name}": value for name, value in self._word(sentence, word).items()}
                rival.evidence = (
                    finding.evidence
                    | gains
                    | {"said": float(word in said)}
                    | self._contrast(claim.word.word, word)
                )
                rival.evidence |= {"cloze": proposed[word]} if word in proposed else {}
                rivals.append(rival)
        return rivals

    def _rival(self, claim: Assertion, sentence: str, word: str) -> Rival | None:
        """Only a word that makes the same kind of claim in the same grammatical form, and is no synonym."""
        old = claim.word
        if self.cloze and (ids := self._ids(old.word, word)) and self.cloze.reader.relations.same(*ids):
            return None
        changed = replaced(sentence, (old.start, old.end), word)
        end = old.end + len(changed) - len(sentence)
        for new in find_claims(changed, self.visible).claims:
            alike = new.word.plural == old.plural and (
                claim.kind != "action" or new.word.word[-1] == old.word[-1]
            )
            if new.word.end == end and new.kind == claim.kind and alike and new.word.lemma != old.lemma:
                return Rival(word, new, changed, {})
        return None

    def _ids(self, *words: str) -> list[int]:
        """Empty unless the cloze model knows them all."""
        vocabulary = self.cloze and self.cloze.reader.vocabulary
        return vocabulary.encode(words) if vocabulary and all(word in vocabulary for word in words) else []

    def _contrast(self, old: str, new: str) -> Evidence:
        """How far two words fill the same slots in the model's captions, as two colours do."""
        if not (self.cloze and (ids := self._ids(old, new))):
            return {}
        relations, (first, second) = self.cloze.reader.relations, ids
        ranks = np.flatnonzero(relations.neighbours[first] == second)
        return {"contrast": math.log(relations.neighbours.shape[1] / (ranks[0] + 1))} if len(ranks) else {}

    def _read(self, findings: Sequence[Finding], caption: str) -> None:
        """Add how much likelier each rival makes the sentence, and keep the best few."""
        texts: dict[Finding | Rival, tuple[str, str]] = {}
        for finding in (finding for finding in findings if finding.rivals):
            word, sentence = finding.claim.word, caption[slice(*finding.claim.sentence)]
            beginning = " ".join(sentence[: word.start].split())
            if beginning.lower().rpartition(" ")[2] in ("a", "an"):  # which may change with the word
                beginning = beginning.rpartition(" ")[0]
            count = len(beginning.split()) + len(sentence[len(beginning) : word.end].split()) + READ_ON
            sentences: dict[Finding | Rival, str] = {rival: rival.sentence for rival in finding.rivals}
            for owner, text in (sentences | {finding: sentence}).items():
                texts[owner] = beginning, " ".join(text.split()[:count])[len(beginning) :]
        if new := [text for text in dict.fromkeys(texts.values()) if text not in self._scores]:
            self._scores.update(zip(new, self.view.score(new) or (), strict=False))
        for finding in findings:
            for rival in finding.rivals:
                if texts[rival] in self._scores:
                    rival.evidence["read"] = self._scores[texts[rival]] - self._scores[texts[finding]]
            finding.rivals = sorted(finding.rivals, key=_promise, reverse=True)[:ASKED]


def _promise(rival: Rival) -> float:
    """Both are log-odds for the rival. Where the cloze model did not propose it, that counts against it."""
    return rival.evidence.get("read", 0.0) + max(rival.evidence.get("cloze", UNPROPOSED), UNPROPOSED)
