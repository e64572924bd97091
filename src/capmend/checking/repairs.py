"""Repairs of doubted claims: another word if one passes the same check, or else the words' removal."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from capmend.checking.checker import Checker, Examination
from capmend.checking.claims import Assertion, find_claims
from capmend.checking.deletion import (
    SOLID,
    refers_back,
    without_modifier,
    without_phrase,
    without_predicate,
)
from capmend.checking.draft import Draft as Draft
from capmend.checking.evidence import Witness
from capmend.checking.findings import Finding
from capmend.results import Edit
from capmend.support.odds import probability
from capmend.text.concreteness import concreteness
from capmend.text.english import PERSONS, article, word_set
from capmend.text.parsing import parse
from capmend.text.spans import Span, find_words, protected, sentences
from capmend.text.splicing import replaced

MOST_REPLACEMENTS = 3  # in one caption; one with more wrong words is better flagged
RIVAL_SHARE = 0.5  # how much of a claim's doubt one rival must account for, to take its place
SAME_THING = 0.5  # the share of the threshold from which another mention of a removed thing goes too
BELIEVED = 0.25  # the doubt below which a thing is kept when the clause around it goes
LEAST_LEFT = 0.4  # the share of a caption's words that must remain, or it is left as it is and marked
# After these, "the sofa" is a thing to keep. After "on" or "in" it is a setting, and goes with its clause.
_LANDMARKS = word_set("near behind beside by under above") | {"next to", "close to", "in front of"}
_ONE_OF_SEVERAL = word_set("one another some other")
DIGITS = 4


def repair(checker: Checker, witness: Witness, examination: Examination, threshold: float) -> Draft:
    draft, notes = Draft(examination.caption), examination.notes
    doubted = {finding.claim.word.word for finding in examination.findings if finding.doubt >= threshold}
    for _ in range(MOST_REPLACEMENTS):
        if not (later := _replace_best(checker, witness, examination, draft, threshold)):
            break
        examination = later
    if examination.lone and not witness.vlm:
        return draft  # on dev photos, a cut here harmed 1.7% of sound captions to mend 5% of wrong ones
    false = [
        f
        for f in examination.findings
        if f.doubt >= threshold and f.claim.word.word in doubted and not f.claim.negated
    ]
    false = [f for f in false if f.claim.kind != "object" or not _is_setting(f.claim, examination)]
    seen = witness.look_closer([f.claim.question.direct for f in false if f.claim.kind == "object"])
    spared = dict.fromkeys(_noun(f.claim) for f in false if f.claim.question.direct in seen)
    if spared:
        notes.append(f"left, as a closer look finds them: {', '.join(spared)}")
    false = [f for f in false if f.claim.kind != "object" or _noun(f.claim) not in spared]
    _Remover(draft, examination, false, threshold, checker.visible).remove()
    return draft


def _is_setting(claim: Assertion, examination: Examination) -> bool:
    """What a caption takes for granted and never brings in, such as "the ground", is seldom invented."""
    mentions = (f.claim for f in examination.findings if f.claim.kind == "object")
    return not any(mention.introduced for mention in mentions if _noun(mention) == _noun(claim))


def _replace_best(
    checker: Checker, witness: Witness, examination: Examination, draft: Draft, threshold: float
) -> Examination | None:
    """Make the surest replacement after which the new word is not doubted, and examine the result."""
    options = [
        (finding, rival)
        for finding in examination.findings
        if finding.doubt >= threshold and (rival := finding.best_rival)
        if probability(rival.odds) >= RIVAL_SHARE * finding.doubt
    ]
    for finding, rival in sorted(options, key=lambda option: -option[1].odds):
        trial = Draft(draft.original, draft.edits)
        mentions = [f.claim for f in examination.findings if f.claim.question == finding.claim.question]
        if any(claim.word.word != finding.claim.word.word for claim in mentions):
            continue
        for claim in reversed(mentions):
            span = next(span for span in sentences(trial.text) if span[0] == claim.sentence[0])
            trial.change(
                span,
                replaced(trial.text[slice(*span)], (claim.word.start, claim.word.end), rival.word),
                finding.doubt,
            )
        later = checker.examine(witness, trial.text)
        if all(
            f.doubt < threshold * SAME_THING
            for f in later.findings
            if f.claim.question == rival.claim.question
        ):
            draft.edits = trial.edits
            return later
    return None


@dataclass
class _Remover:
    """Takes out each doubted thing wherever it is named, and each doubted modifier."""

    draft: Draft
    examination: Examination
    false: list[Finding]
    threshold: float
    visible: Collection[str]

    def __post_init__(self) -> None:
        things = {_noun(f.claim): f.doubt for f in self.false if f.claim.kind == "object"}
        self.doubts = {
            f.claim.question: f.doubt for f in self.false if f.claim.kind in ("object", "attribute", "count")
        }
        for finding in self.examination.findings:
            claim = finding.claim
            likely = finding.doubt >= self.threshold * SAME_THING * (SAME_THING if claim.hedged else 1)
            if claim.kind == "object" and _noun(claim) in things and likely:
                self.doubts.setdefault(claim.question, things[_noun(claim)])
        self.believed = {
            f.claim.question
            for f in self.examination.findings
            if f.claim.kind == "object" and f.doubt < BELIEVED and not f.claim.hedged
        }

    def remove(self) -> None:
        stuck: set[tuple[str, Span]] = set()  # by sentence and word: what no safe cut reaches
        while claim := next((claim for claim in self._false() if self._key(claim) not in stuck), None):
            trial = Draft(self.draft.original, self.draft.edits)
            if (
                self._cut(trial, claim)
                and len(trial.text.split()) >= LEAST_LEFT * len(trial.original.split())
                and trial.text != self.draft.text
                and _uncheckable(self.draft.text, claim.span) <= _uncheckable(trial.text)
            ):
                self.draft.edits = trial.edits
            elif claim.kind == "object" and claim.opens(self.draft.text):
                del self.doubts[claim.question]  # the opening keeps it, so its later mentions stay too
            else:
                stuck.add(self._key(claim))

    def _key(self, claim: Assertion) -> tuple[str, Span]:
        return self.draft.text[slice(*claim.sentence)], (claim.word.start, claim.word.end)

    def _claims(self, text: str) -> list[Assertion]:
        return [claim for claim in find_claims(text, self.visible).claims if not claim.negated]

    def _false(self) -> list[Assertion]:
        """Things first, as their modifiers go with them."""
        return sorted(
            (claim for claim in self._claims(self.draft.text) if claim.question in self.doubts),
            key=lambda claim: claim.kind != "object",
        )

    def _cut(self, draft: Draft, claim: Assertion) -> bool:
        before, confidence = draft.text, self.doubts[claim.question]
        sentence, word = before[slice(*claim.sentence)], claim.word
        if claim.kind != "object":
            new = without_modifier(sentence, (word.start, word.end))
            if new is not None:
                draft.change(claim.sentence, new, confidence)
            return new is not None
        if (new := without_phrase(sentence, word.start)) is None:
            return False
        if claim.opens(before) and (not new or self._lost(sentence, new)):
            return False  # the opening sentence says what the caption is about, and the rest leans on it
        changes = [(claim.sentence, new), *self._references(before, claim, new)]
        for span, text in reversed(changes):
            old, rest = before[slice(*span)], f"{draft.text[: span[0]]}{text} {draft.text[span[1] :]}"
            if (kept := _salvage(old, self._lost(old, rest))) is None:
                return False
            draft.change(span, " ".join(filter(None, [text, kept])), confidence)
        return True

    def _references(self, text: str, claim: Assertion, left: str) -> Iterator[tuple[Span, str]]:
        """The next sentences, less the pronouns that would now mean nothing, or the wrong thing."""
        things = [
            other
            for other in self._claims(text)
            if other.sentence == claim.sentence and other.kind == "object"
        ]
        topic = things[0].span == claim.span
        for span in (span for span in sentences(text) if span > claim.sentence):
            sentence = text[slice(*span)]
            new: str | None = sentence
            while (
                new
                and (
                    position := _pronoun(
                        new, claim, topic, len(things) == 2 and bool(left) and things[0].word.lemma in PERSONS
                    )
                )
                is not None
            ):
                new = without_phrase(new, position)
            if new == sentence:
                return
            if new is not None:
                yield span, new

    def _lost(self, sentence: str, rest: str) -> list[Assertion]:
        """The believed things that `sentence` names, and `rest` does not."""
        named = {token.lemma for span in sentences(rest) for token in parse(rest[slice(*span)]).tokens}
        return [
            claim
            for claim in self._claims(sentence)
            if claim.question in self.believed and claim.word.lemma not in named and not claim.hedged
        ]


def _salvage(sentence: str, lost: list[Assertion]) -> str | None:
    """A sentence for the things that a cut takes with it. None if one of them cannot be stated so."""
    parsed, things = parse(sentence), {}
    for claim in lost:
        i = parsed.at(claim.word.start) or 0
        start, phrase = parsed.widened(i), parsed[i]
        opener, before = parsed[start].tokens[0], parsed[start - 1]
        if phrase.head != claim.word or (claim.word.concreteness or 0) < SOLID:
            continue
        if claim.introduced and opener.word not in _ONE_OF_SEVERAL:
            things[claim.word.lemma] = parsed.typed(start, i + 1), phrase.plural and start == i
        elif opener.word == "the" and start == i and before.words in _LANDMARKS:
            name = sentence[slice(*claim.span)].lower()
            things[claim.word.lemma] = name if phrase.plural else f"{article(name)} {name}", phrase.plural
        elif start == parsed.subject(i) and opener.word not in ("these", "those"):
            return None
    if not things:
        return ""
    names = [name[:1].lower() + name[1:] for name, _ in things.values()]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return f"There {'are' if next(iter(things.values()))[1] else 'is'} {listed}."


def _uncheckable(text: str, aside: Span = (0, 0)) -> Counter[str]:
    """Names, figures and quotations outside `aside`. No image gives them back, so no cut may take them."""
    found: Counter[str] = Counter()
    for start, end in sentences(text):
        words = find_words(text[start:end])
        for word, kept in zip(words, protected(text[start:end], words), strict=True):
            typed = text[start + word.start : start + word.end]
            if kept and not aside[0] <= start + word.start < aside[1] and not _is_common(typed):
                found[word.token] += 1
    return found


def _is_common(word: str) -> bool:
    """As "TV" is, for all its capitals."""
    return word.isupper() and concreteness(word.lower()) is not None


def _noun(claim: Assertion) -> str:
    return "person" if claim.word.word == "people" else claim.word.lemma


def _pronoun(sentence: str, claim: Assertion, topic: bool, sole: bool) -> int | None:
    """Where a pronoun stands that means the removed thing: its sentence's topic, or the sole thing beside a
    person.
    """
    parsed, subject = parse(sentence), refers_back(sentence)
    same_number = ("they", "them", "their") if claim.word.plural else ("it", "its")
    if subject is not None:
        word = parsed[parsed.at(subject) or 0].tokens[0].word
        means = word in same_number if word in ("it", "its", "they", "their") else topic
        empty = word == "it" and any(
            token.word in ("that", "to") for token in parsed.tokens[1:5]
        )  # "it seems that"
        return subject if means and not empty and (topic or (sole and word in ("it", "its"))) else None
    things = [phrase for phrase in parsed.phrases if phrase.nominal][:2]
    return next((phrase.span[0] for phrase in things if topic and phrase.words in same_number), None)


def delete(caption: str, span: Span) -> Edit | None:
    """The removal of the claim at `span`, with whatever in its sentence cannot stand without it."""
    for claim in find_claims(caption).claims:
        if claim.span == tuple(span):
            sentence, word = caption[slice(*claim.sentence)], claim.word
            if claim.kind in ("object", "text"):
                new = without_phrase(sentence, word.start)
            else:
                new = without_modifier(sentence, (word.start, word.end)) or without_predicate(
                    sentence, word.start
                )
            draft = Draft(caption)
            draft.change(
                claim.sentence, "" if claim.kind == "sentence" else sentence if new is None else new, 1.0
            )
            return draft.edits[0] if draft.edits and draft.text.strip() else None
    return None
