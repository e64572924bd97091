"""House rules on a fresh caption: of the ways to keep them, the first that is still true and whole."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from capmend.checking.checker import Checker
from capmend.checking.claims import Assertion, find_claims
from capmend.checking.draft import Draft
from capmend.checking.enforcing import BELIEVED, enforce
from capmend.checking.evidence import Witness
from capmend.results import Rules
from capmend.text.concreteness import concreteness
from capmend.text.english import ARTICLES, is_content
from capmend.text.inflection import can_be, inflections
from capmend.text.parsing import Phrase, parse
from capmend.text.rules import breaches
from capmend.text.spans import sentences
from capmend.text.tokenizer import tokenize


class RuleKeeper:
    """For one image. `free` are its captions as they were written without the rules, best first."""

    def __init__(self, checker: Checker, witness: Witness, rules: Rules, free: Sequence[str]) -> None:
        self.checker, self.witness, self.rules, self.free = checker, witness, rules, free

    def edited(self, text: str, rules: Rules | None = None) -> str | None:
        """`text`, changed in its own words so that it keeps the rules. A noun phrase can be cut shorter."""
        draft = Draft(text)
        return (
            None
            if enforce(self.checker, self.witness, draft, rules or self.rules, fresh=True)
            else draft.text
        )

    def nearest(self) -> str:
        """The best caption, keeping each of the rules that it can."""
        draft = Draft(self.free[0])
        enforce(self.checker, self.witness, draft, self.rules, fresh=True)
        return draft.text

    def choices(self, searched: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Good captions, each after the one that it was made from. First come those that lose the least.

        `searched` were written under the rules, which may have forced false words or a sudden end on them.
        """
        pairs = [(text, self.edited(text)) for text in dict.fromkeys([self.free[0], *searched])]
        usable = [(text, edited) for text, edited in pairs if edited]
        for text, edited in sorted(usable, key=lambda pair: self._merit(*pair), reverse=True):
            if tokenize(text) in map(tokenize, self.free) or (self._is_whole(text) and self._is_true(text)):
                yield text, edited

    def _merit(self, text: str, edited: str) -> tuple[int, int]:
        """A required word that the drafter has placed beats one that stands in front."""
        said = {form for word in tokenize(edited) for form in inflections(word)}
        unplaced = breaches(Rules(required=self.rules.required), text)
        return -len(unplaced), len(said & _content(self.free[0]))

    @cached_property
    def _nouns(self) -> set[str]:
        return {p.head.word for text in self.free for p in parse(text).phrases if p.role == "noun"}

    @cached_property
    def _counted(self) -> set[str]:
        """The singular nouns that the free captions never leave without an article."""
        nouns = [p for text in self.free for p in parse(text).phrases if p.role == "noun" and not p.plural]
        return {p.head.word for p in nouns} - {p.head.word for p in nouns if _is_bare(p)}

    def _is_whole(self, text: str) -> bool:
        """Not "wearing a space", for want of room for "suit", nor "on tree"."""
        phrases = [p for p in parse(text[slice(*sentences(text)[0])]).phrases if p.role != "mark"]
        ended = self.rules.max_chars is None or phrases[-1].head.word in self._nouns
        clipped = any(_is_bare(p) and p.head.word in self._counted for p in phrases[1:])
        return (
            ended
            and not clipped
            and all(self._is_english(p) for p in phrases if p.tokens[0].word in ARTICLES)
        )

    def _is_english(self, phrase: Phrase) -> bool:
        """Not "a black and white", for want of "dog", nor "a street table", for the sake of "street"."""
        pair = " ".join(token.word for token in phrase.compound[-2:])
        if len(phrase.compound) > 1:
            return any(pair in text.lower() for text in (*self.free, *self.rules.required)) or bool(
                concreteness(pair)
            )
        return phrase.head.word in self._nouns or (
            phrase.role == "noun" and not can_be("ADJ", phrase.head.word)
        )

    def _is_true(self, text: str) -> bool:
        """What the free captions do not say must be believed."""
        said = {form for each in self.free for word in tokenize(each) for form in inflections(word)}
        said.update(tokenize(self.rules.prefix))

        def is_new(claim: Assertion) -> bool:
            return not said >= _content(text[slice(*claim.span)])

        if not any(map(is_new, find_claims(text, self.checker.visible).claims)):
            return True
        if not (self.rules.banned or self.rules.required):  # a shorter caption has no need of new claims
            return False
        findings = self.checker.examine(self.witness, text).findings
        return all(finding.doubt < BELIEVED for finding in findings if is_new(finding.claim))


def _is_bare(phrase: Phrase) -> bool:
    return phrase.role == "noun" and phrase.bare


def _content(text: str) -> set[str]:
    return {word for word in tokenize(text) if is_content(word)}
