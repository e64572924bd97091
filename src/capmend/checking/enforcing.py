"""Fixes for broken house rules, in the caption's own words: by another word, a cut or an addition."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from capmend.checking.checker import Checker
from capmend.checking.cuts import endings
from capmend.checking.draft import Draft
from capmend.checking.gate import Gate
from capmend.checking.judge import THRESHOLD
from capmend.checking.witness import Witness
from capmend.results import Fix, Rules
from capmend.text.concreteness import concreteness
from capmend.text.english import ANIMALS, word_set
from capmend.text.neutral import neutral
from capmend.text.parsing import PICTURE, is_tag_list, parse
from capmend.text.phrasing import as_phrase
from capmend.text.rules import Breach, breaches, continues, keeps, prefixed
from capmend.text.spans import Span, sentences
from capmend.text.tags import cut_tag

FORCED = 1.0  # the confidence of an edit that a rule demands: the old text is wrong by definition
BELIEVED = 0.25  # the doubt below which capmend writes a claim of its own accord
LEAST_LEFT = 0.4  # the share of a user's words that must remain after a ban
# The commonest subjects of captions, by a vaguer word that is still true of them.
KINDS = {
    "animal": ANIMALS,
    "vehicle": word_set("car truck bus van jeep taxi tractor train tram motorcycle scooter bicycle bike"),
}


def enforce(
    checker: Checker, witness: Witness, draft: Draft, rules: Rules, *, fresh: bool = False
) -> list[Breach]:
    """Makes `draft` keep the rules, and gives those that it cannot keep.

    A user's caption changes only if it can keep them all. A `fresh` one is capmend's own, so it keeps as many
    as it can, and more of it may be reworded or cut.
    """
    trial = Draft(draft.original, draft.edits)
    enforcer = _Enforcer(checker, witness, trial, rules, fresh)
    enforcer.neutralise()
    while enforcer.unban():
        pass
    enforcer.add()
    enforcer.put(prefixed(rules.prefix, trial.text, rules.required))
    enforcer.shorten()
    if not (left := breaches(rules, trial.text)) or fresh:
        draft.edits = trial.edits
    return left


@dataclass
class _Enforcer:
    checker: Checker
    witness: Witness
    draft: Draft
    rules: Rules
    fresh: bool

    def put(self, text: str) -> None:
        self.draft.change((0, len(self.draft.text)), text, FORCED)

    def neutralise(self) -> None:
        """A banned "man" becomes a person too, which is true of him where a synonym might not be."""
        draft = self.draft
        spans = {breach.span for breach in breaches(self.rules, draft.text) if breach.span}
        text = neutral(draft.text, spans, lambda new: keeps(Rules(banned=self.rules.banned), new))
        if text != draft.text and _is_tags(text):  # "man, woman" names a person once
            text = ", ".join(dict.fromkeys(text.split(", ")))
        draft.become(text, FORCED)

    def unban(self) -> bool:
        """Takes out one banned phrase, and says whether it could."""
        text, banned = self.draft.text, Rules(banned=self.rules.banned)
        found = breaches(banned, text)
        least = 1 if self.fresh else LEAST_LEFT * len(self.draft.original.split())
        for fix in (fix for breach in found if breach.span for fix in self._fixes(breach.span) if fix):
            new = text[: fix.span[0]] + fix.new + text[fix.span[1] :]
            if len(new.split()) >= least and len(breaches(banned, new)) < len(found):
                self.put(new)
                return True
        return False

    def _fixes(self, span: Span) -> Iterator[Fix | None]:
        """A synonym that passes the check, or else a vaguer word, or else a cut."""
        text = self.draft.text
        start, end = next(sentence for sentence in sentences(text) if span[0] < sentence[1])
        gate, sentence, place = Gate(text), text[start:end], (span[0] - start, span[1] - start)
        cloze, reading = self.witness.cloze, self.witness.reading(sentence, place[0])
        for word in cloze.synonyms(reading) if cloze and reading else ():
            if fix := gate.swap(span, word):
                swapped = text[start : fix.span[0]] + fix.new + text[fix.span[1] : end]
                if self._doubts(self.witness, swapped) <= self._doubts(self.witness, sentence):
                    yield fix
        if self.fresh:
            yield from (gate.swap(span, word) for word in _vaguer(sentence, place))
        if _is_tags(text):
            yield cut_tag(text, span[0])
        elif not _is_pictured(sentence, place):
            yield gate.cut(span)

    def add(self) -> None:
        """Required words go last in a list of tags, and otherwise in front, where trigger words go.

        A thing that is not in the image is never added. Names are not checked, as the model cannot tell.
        """
        text, rules, witness = self.draft.text, self.rules, self.witness
        lacking = breaches(Rules(required=rules.required), prefixed(rules.prefix, text))
        if lacking and witness.trusted:
            witness = self.checker.witness(witness.image)
        least = BELIEVED if self.fresh else THRESHOLD
        missing = (breach.phrase for breach in lacking)
        words = ", ".join(
            each for each in missing if not (each.islower() and self._doubts(witness, each, least))
        )
        if not words:
            return
        body = len(rules.prefix) if text.startswith(rules.prefix) else 0
        if _is_tags(text):
            end = len(text.rstrip(" ,.\r\n"))
            self.put(f"{text[:end]}, {words}{text[end:]}")
        elif self.fresh and body:  # the prefix is the sentence's own beginning
            end = len(text.rstrip(" ."))
            self.put(f"{text[:end]} ({words}){text[end:]}")
        elif self.fresh:  # "Milo, a cat lying on a bed."
            self.put(prefixed(f"{words},", as_phrase(text)))
        else:
            body += len(text[body:]) - len(text[body:].lstrip())
            self.put(f"{text[:body]}{words}, {text[body:]}")

    def shorten(self) -> None:
        """By the least that makes it fit, and never at the price of another rule."""
        text, rules = self.draft.text, self.rules
        if rules.max_chars is not None and len(text) > rules.max_chars:
            broken = breaches(replace(rules, max_chars=None), text)
            fitting = (new for new in self._shorter(text) if len(new) <= rules.max_chars)
            self.put(next((new for new in fitting if all(b in broken for b in breaches(rules, new))), text))

    def _shorter(self, text: str) -> Iterator[str]:
        """Longest first: the last sentence's phrases go, then that sentence, and so on.

        A fresh paragraph loses whole sentences, until only its first is left to be cut.
        """
        skip = 0 if continues(self.rules.prefix) else len(self.rules.prefix)
        if _is_tags(text[skip:]):
            yield from _fewer_tags(text, self.rules.required)
            return
        for number, (start, end) in reversed(list(enumerate(sentences(text[skip:])))):
            before, sentence = text[: start + skip], text[start + skip : end + skip]
            yield before + sentence
            if not self.fresh:
                yield from (before + cut.made(sentence) for cut in endings(parse(sentence)))
            elif not number:  # as a noun phrase, "A dog is on a bed" can lose more
                for form in [sentence] if continues(self.rules.prefix) else [sentence, as_phrase(sentence)]:
                    yield before + form
                    yield from (before + cut.made(form) for cut in endings(parse(form)) if cut.safe)

    def _doubts(self, witness: Witness, text: str, least: float = THRESHOLD) -> int:
        return sum(finding.doubt >= least for finding in self.checker.examine(witness, text).findings)


def _is_pictured(sentence: str, place: Span) -> bool:
    """As the cat of "a photo of a cat" and "a close up of a cat", without which nothing is said."""
    parsed = parse(sentence)
    i = parsed.at(place[0]) or 0
    before = parsed.widened(i) - 1
    framed = parsed[before].words == "of" and parsed[before - 1].head.lemma in PICTURE
    return place[1] > parsed[i].head.start and (framed or parsed[before].words == "up of")


def _vaguer(sentence: str, place: Span) -> list[str]:
    """Not in a fixed compound: a teddy bear and a hot dog are no animals."""
    parsed = parse(sentence)
    phrase = parsed[parsed.at(place[0]) or 0]
    head = phrase.head
    fixed = len(phrase.tokens) > 1 and concreteness(f"{phrase.tokens[-2].word} {head.lemma}")
    named = phrase.role == "noun" and (head.start, head.end) == place and not fixed
    return [kind for kind, words in KINDS.items() if named and head.lemma in words]


def _is_tags(text: str) -> bool:
    """A list such as "cat, sofa" is too short to tell by its commas, but has no capital and no full stop."""
    tokens = parse(text.strip()).tokens if len(sentences(text)) == 1 else ()
    bare = text.islower() and "," in text and not any(token.tagged("AT", "VB") for token in tokens)
    return is_tag_list(tokens) or (bare and "." not in text)


def _fewer_tags(text: str, required: Container[str]) -> Iterator[str]:
    tags = text.split(",")
    for count in range(len(tags) - 1, 0, -1):
        yield ",".join([*tags[:count], *(tag for tag in tags[count:] if tag.strip(" .") in required)])
