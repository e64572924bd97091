"""Caption with the vision-language model: recall, draft, check, mend. One encoding of an image serves all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from capmend.checking.checker import Examination
from capmend.checking.enforcing import BELIEVED
from capmend.checking.evidence import Witness
from capmend.checking.judge import THRESHOLD
from capmend.drafting.prompting import HAS_TEXT, MAY_HAVE_TEXT, READ_TEXT, Brief, rambles, with_text
from capmend.errors import CapmendError
from capmend.pipeline.fitting import fit, fits_poorly, unusual_kind
from capmend.pipeline.house_rules import RuleKeeper
from capmend.pipeline.kinds import kind_of
from capmend.pipeline.parts import Parts
from capmend.pipeline.pruning import mended, pruned, unbroken
from capmend.results import Caption, Rules
from capmend.support.threads import parallel_map
from capmend.teaching.taught import Neighbourhood
from capmend.text.english import PREPOSITIONS, is_content
from capmend.text.rules import keeps, prefixed, unmet
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features
from capmend.vlm import Prompt, Reply

SHARED = 0.5  # the share of close taught captions from which a word is offered to the model
MOST_HINTS = 8  # words
MOST_TAGS = 20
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
        return bool(row.caption), not rambles(row.draft), -len(self.doubted), not row.note, sure, row.fit


@dataclass
class Subject:
    witness: Witness
    near: Neighbourhood | None
    hints: list[str]
    kind: str  # of picture, where the encoder is sure of it
    reading: Reply | None = None  # of its most prominent text


def describe(
    parts: Parts, images: Sequence[Features], brief: Brief, rules: Rules | None, *, edit: bool
) -> list[Caption]:
    """Each thread takes a batch, whose drafts it writes side by side."""
    vlm = parts.checker.vlm
    assert vlm
    describer = _Describer(parts, brief, rules or Rules(), edit)
    nears = [parts.taught.near(image) if parts.taught else None for image in images]
    size = max(min(vlm.batch, math.ceil(len(images) / vlm.parallel)), 1)

    def batch(start: int) -> list[Caption]:
        pairs = zip(images[start : start + size], nears[start : start + size], strict=True)
        return describer.captions([describer.subject(*pair) for pair in pairs])

    batches = parallel_map(batch, range(0, len(images), size), vlm.parallel)
    return [caption for some in batches for caption in some]


@dataclass(frozen=True)
class _Describer:
    parts: Parts
    brief: Brief
    rules: Rules
    edit: bool

    def subject(self, image: Features, near: Neighbourhood | None) -> Subject:
        witness = self.parts.checker.witness(image, near.trusted() if near else ())
        kind = unusual_kind(self.parts, image) if self.brief.one_sentence else None
        return Subject(witness, near, _hints(near) if near else [], kind.name if kind and kind.clear else "")

    def captions(self, subjects: list[Subject]) -> list[Caption]:
        """A caption that breaks a rule gets a second try, and so does a sentence that is unsure or thin."""
        if self.brief.one_sentence:
            self._read(subjects)
        best = self._attempts(subjects, [self.brief.ask(self.rules, s.hints, s.kind) for s in subjects])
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
        return [attempt.caption for attempt in best]

    def _second_prompt(self, subject: Subject, first: Attempt) -> Prompt:
        """After a thin or ill-fitting sentence, the encoder's text side says what kind of picture this is."""
        kind, embed = subject.kind, self.parts.cloze and self.parts.cloze.embed
        if embed and self.brief.one_sentence and (first.thin or fits_poorly(self.parts, first.caption.fit)):
            kind = kind_of(subject.witness.image.pooled, embed).name
        return self.brief.ask_again(self.rules, subject.hints, first.doubted, kind)

    def _write(self, subjects: Sequence[Subject], prompts: Sequence[Prompt]) -> list[Reply]:
        assert self.parts.checker.vlm
        return self.parts.checker.vlm.write([subject.witness.view for subject in subjects], prompts)

    def _read(self, subjects: Sequence[Subject]) -> None:
        for subject in subjects:
            subject.witness.ask([HAS_TEXT])
        written = [
            s for s in subjects if (odds := s.witness.answers[HAS_TEXT]) is not None and odds > MAY_HAVE_TEXT
        ]
        for subject, reply in zip(written, self._write(written, [READ_TEXT] * len(written)), strict=True):
            subject.reading = reply

    def _attempts(self, subjects: Sequence[Subject], prompts: Sequence[Prompt]) -> list[Attempt]:
        replies = self._write(subjects, prompts)
        return [self._finish(s, self.brief.draft(reply)) for s, reply in zip(subjects, replies, strict=True)]

    def _finish(self, subject: Subject, draft: str) -> Attempt:
        witness, checker, text, doubted = subject.witness, self.parts.checker, draft, []
        if not draft:
            return Attempt(Caption(caption="", draft="", note="it wrote nothing"), [])
        if self.edit:
            examination = checker.examine(witness, unbroken(draft))
            if self.brief.style == "long":
                examination = checker.examine(witness, pruned(examination))
            text = mended(examination)
            if text != examination.caption:
                examination = checker.examine(witness, text)
            doubted = [f.claim.word.word for f in examination.findings if f.doubt >= THRESHOLD]
        else:
            examination = checker.find(witness, draft)
        if self.brief.style == "tags":
            text, doubted = _tags(examination) or text, []
        elif subject.reading and keeps(Rules(banned=self.rules.banned), subject.reading.text):
            text = with_text(text, subject.reading)
        text = self._ruled(witness, subject.near.rename(text) if subject.near else text)
        suited, note = fit(self.parts, witness.image, text), unmet(self.rules, text)
        unsure = (
            bool(doubted or note)
            or fits_poorly(self.parts, suited)
            or (self.brief.one_sentence and rambles(draft))
        )
        return Attempt(
            Caption(caption=text, draft=draft, drafter="vlm", fit=suited, unsure=unsure, note=note), doubted
        )

    def _ruled(self, witness: Witness, text: str) -> str:
        keeper = RuleKeeper(self.parts.checker, witness, self.rules, [text])
        if self.brief.style != "tags":
            return keeper.edited(text) or keeper.nearest()
        wording = Rules(banned=self.rules.banned, neutral=self.rules.neutral)
        tags = list(dict.fromkeys(filter(None, (keeper.edited(tag, wording) for tag in text.split(", ")))))
        required = [word for word in self.rules.required if keeper.edited("", Rules(required=(word,)))]
        lists = (
            prefixed(self.rules.prefix, ", ".join(dict.fromkeys([*tags[:count], *required])))
            for count in range(len(tags), 0, -1)
        )
        fitting = Rules(max_chars=self.rules.max_chars)
        return next((each for each in lists if keeps(fitting, each)), ", ".join(tags) or text)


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
