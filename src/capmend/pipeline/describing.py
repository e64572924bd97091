"""Caption with the vision-language model: recall, draft, check, mend. One encoding of an image serves all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from capmend.checking.enforcing import BELIEVED
from capmend.checking.examination import Examination
from capmend.checking.judge import THRESHOLD
from capmend.checking.rules.refusal import refusal
from capmend.checking.witness import Witness
from capmend.drafting.prompting import Brief, rambles
from capmend.errors import CapmendError
from capmend.pipeline import lettering
from capmend.pipeline.drafter import rated, ruled
from capmend.pipeline.fitting import UNUSUAL, fits_poorly
from capmend.pipeline.gender import without_guesses
from capmend.pipeline.kinds import TECHNICAL, Kind, kind_of
from capmend.pipeline.parts import Parts
from capmend.pipeline.pruning import pruned, unbroken
from capmend.results import Caption, Rules
from capmend.support.threads import parallel_map
from capmend.teaching.taught import Neighbourhood
from capmend.text.english import PREPOSITIONS, is_content
from capmend.text.rules import keeps
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features
from capmend.vlm import Prompt, Reply, VisionLanguageModel

SHARED = 0.5  # the share of close taught captions from which a word is offered to the model
MOST_HINTS = 8  # words
MOST_TAGS = 20
UNREAD = "An image with text that could not be read."  # for a draft of nothing but guesses
FEWEST_WORDS = 4  # of a sentence that is worth having; "A cat." is not


class Attempt(NamedTuple):
    caption: Caption
    doubted: list[str]  # words that no repair could reach

    @property
    def thin(self) -> bool:
        return len(self.caption.draft.split()) < FEWEST_WORDS

    @property
    def merit(self) -> tuple[bool, bool, int, bool, bool, float]:
        """Sense and truth come before the rules."""
        row, sure = self.caption, not (self.caption.unsure or self.thin)
        return (
            row.caption not in ("", UNREAD),
            not rambles(row.draft),
            -len(self.doubted),
            not row.note,
            sure,
            row.fit,
        )


@dataclass
class Subject:
    witness: Witness
    near: Neighbourhood | None
    hints: list[str]
    kind: Kind | None  # of picture, by the encoder's text side
    unusual: bool  # for the trained model
    text: str = ""  # the most prominent in the image

    @property
    def beginning(self) -> str:
        """Only of an unusual image, since the text side takes some ordinary photos for paintings."""
        return self.kind.name if self.unusual and self.kind and self.kind.clear and self.kind.no_photo else ""

    @property
    def technical(self) -> bool:
        """Whether it is a chart or a scientific image, or may be one."""
        return bool(self.unusual and self.kind and (self.kind.name in TECHNICAL or not self.kind.clear))


@dataclass(frozen=True)
class VlmDrafter:
    parts: Parts
    vlm: VisionLanguageModel
    brief: Brief
    rules: Rules
    edit: bool

    def caption(self, images: Sequence[Features]) -> list[Caption]:
        """Each thread takes a batch, whose drafts it writes side by side."""
        size = max(min(self.vlm.batch, math.ceil(len(images) / self.vlm.parallel)), 1)

        def batch(start: int) -> list[Caption]:
            return self._captions([self._subject(image) for image in images[start : start + size]])

        batches = parallel_map(batch, range(0, len(images), size), self.vlm.parallel)
        return [caption for some in batches for caption in some]

    def _subject(self, image: Features) -> Subject:
        parts, near = self.parts, self.parts.taught.near(image) if self.parts.taught else None
        witness = parts.checker.witness(image, near.trusted() if near else ())
        kind = kind_of(image.pooled, parts.embed) if parts.embed else None
        unusual = parts.familiarity.novelty(image.pooled) >= UNUSUAL
        return Subject(witness, near, _hints(near) if near else [], kind, unusual)

    def _captions(self, subjects: list[Subject]) -> list[Caption]:
        """A caption that breaks a rule gets a second try, and so does a sentence that is unsure or thin."""
        if self.brief.one_sentence:
            self._read(subjects)
        best = self._attempts(subjects, [self.brief.ask(self.rules, s.hints, s.beginning) for s in subjects])
        picky = self.edit and self.brief.one_sentence
        again = [
            i
            for i, one in enumerate(best)
            if one.caption.note or (picky and (one.caption.unsure or one.thin))
        ]
        prompts = [self._second_prompt(subjects[i], best[i]) for i in again]
        for i, second in zip(again, self._attempts([subjects[i] for i in again], prompts), strict=True):
            best[i] = max(best[i], second, key=lambda attempt: attempt.merit)
        if not all(attempt.caption.caption for attempt in best):
            raise CapmendError("the vision-language model wrote nothing")
        rows = (attempt.caption for attempt in best)
        return [replace(row, unsure=row.unsure or s.technical) for row, s in zip(rows, subjects, strict=True)]

    def _second_prompt(self, subject: Subject, first: Attempt) -> Prompt:
        """After a thin or ill-fitting sentence, it begins with the likeliest kind of picture."""
        lost = first.thin or fits_poorly(self.parts, first.caption.fit)
        kind = subject.kind.name if lost and subject.kind else subject.beginning
        return self.brief.ask(self.rules, subject.hints, kind, first.doubted)

    def _write(self, subjects: Sequence[Subject], prompts: Sequence[Prompt]) -> list[Reply]:
        return self.vlm.write([subject.witness.view for subject in subjects], prompts)

    def _read(self, subjects: Sequence[Subject]) -> None:
        answers = ((subject, subject.witness.view.ask([lettering.HAS_TEXT])[0]) for subject in subjects)
        written = [
            subject for subject, odds in answers if odds is not None and odds > lettering.MAY_HAVE_TEXT
        ]
        replies = self._write(written, [lettering.READ_TEXT] * len(written))
        for subject, reply in zip(written, replies, strict=True):
            subject.text = lettering.read_text(subject.witness.view, reply)

    def _attempts(self, subjects: Sequence[Subject], prompts: Sequence[Prompt]) -> list[Attempt]:
        replies = self._write(subjects, prompts)
        if refused := [reply.text for reply in replies if any(refusal(reply.text))]:
            raise CapmendError(f"the vision-language model refused: {refused[0][:80]!r}")
        return [self._finish(s, self.brief.draft(reply)) for s, reply in zip(subjects, replies, strict=True)]

    def _finish(self, subject: Subject, draft: str) -> Attempt:
        witness, checker = subject.witness, self.parts.checker
        if not draft:
            return Attempt(Caption(caption="", draft="", note="it wrote nothing"), [])
        text, doubted = self._checked(witness, draft) if self.edit else (draft, [])
        if self.brief.style == "tags" and not self.edit:
            text = _tags(checker.find(witness, draft)) or draft
        if keeps(Rules(banned=self.rules.banned), subject.text):
            text = lettering.with_text(text, subject.text)
        text = subject.near.rename(text) if subject.near else text
        if self.edit or self.brief.style == "alt":
            text = without_guesses(self.parts, witness.image, text, self.rules, alt=self.brief.style == "alt")
        text = ruled(checker, witness, text, self.rules)
        unsure = bool(doubted) or (self.brief.one_sentence and rambles(draft))
        row = Caption(caption=text, draft=draft, drafter="vlm", unsure=unsure)
        return Attempt(rated(self.parts, witness.image, row, self.rules), doubted)

    def _checked(self, witness: Witness, draft: str) -> tuple[str, list[str]]:
        """The mended draft, and the doubted words that are left in it."""
        checker, text = self.parts.checker, draft if self.brief.prompt else unbroken(draft)
        guesses = lettering.unconfirmed(witness.view, text)
        if not self.brief.prompt:  # an answer may be a rating, a title or JSON, so it is only marked
            text = lettering.without(text, guesses)
        if not text:
            return UNREAD, sorted(guesses)
        examination = checker.examine(witness, text)
        if self.brief.style == "tags":
            return _tags(examination) or text, []
        if self.brief.style == "long":
            examination = checker.examine(witness, pruned(examination))
        # No user's words are at stake here, so every false claim's fix is made.
        if (text := replace(examination, faults=[]).repaired(0).text) != examination.caption:
            examination = checker.examine(witness, text)
        doubted = [f.claim.word.word for f in examination.findings if f.doubt >= THRESHOLD]
        return text, [*doubted, *(guesses if self.brief.prompt else ())]


def _hints(near: Neighbourhood) -> list[str]:
    """What was taught of images like this one, as sentences of a prompt."""
    names = near.names()[:MOST_HINTS]
    hints = [f'Call the {name.stand_in} "{name.spelling}".' for name in names]
    if near.belongs:
        nearest = near.taught.entries[near.neighbours[0][0]]
        named = {word for name in near.taught.names for word in name.words}
        words = [w for w in nearest.uses if is_content(w) and w not in named and near.vote(w) >= SHARED]
        if words:
            hints.append(f"Similar images were described with these words: {', '.join(words[:MOST_HINTS])}.")
    return hints


def _tags(examination: Examination) -> str:
    """The things and doings of a description that are believed, each thing once, with what describes it."""
    believed = [
        f.claim
        for f in examination.findings
        if f.doubt < BELIEVED and not (f.claim.hedged or f.claim.negated)
    ]
    tags: dict[str, str] = {}
    for claim in believed:
        typed = examination.caption[slice(*claim.span)]
        if claim.kind == "object":
            before = [
                c.word.word for c in believed if c.kind == "attribute" and c.span[1] + 1 == claim.span[0]
            ]
            tags.setdefault(claim.word.lemma, " ".join([*before, typed.lower()]))
        elif claim.kind == "action" and claim.word.tag == "VVG":
            after = next(iter(tokenize(examination.caption[claim.word_span[1] : claim.sentence[1]])), "")
            if not after or after in PREPOSITIONS:  # "wearing" says nothing by itself
                tags.setdefault(claim.word.lemma, claim.word.word)
    return ", ".join(list(tags.values())[:MOST_TAGS])
