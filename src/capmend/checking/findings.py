"""A claim under examination: its evidence, the words that might stand in its place, and its doubt."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from capmend.checking.questions import are_there, as_asked, inflected_name
from capmend.checking.topics import Topic, spelt, topic_of
from capmend.results import Fix
from capmend.text.english import article
from capmend.text.spans import Span
from capmend.text.tagging import Token

Kind = Literal["object", "attribute", "count", "action", "relation", "text", "sentence"]
Evidence = dict[str, float]  # by the names in `judge.INPUTS`


@dataclass(frozen=True)
class Assertion:
    """A claim, before it is judged. Spans are those of the caption."""

    kind: Kind
    span: Span
    word: Token  # what a fix would replace, with its span in the sentence
    sentence: Span
    text: str  # of the sentence, without Markdown's marks
    question: str
    thing: str = ""  # the name of what it speaks of
    things: tuple[str, ...] = ()  # the questions whether the things that it speaks of are there at all
    hedged: bool = False
    negated: bool = False  # the caption answers `question` with no
    introduced: bool = False  # it brings a thing in, as "a bench" does and "the ground" does not
    replaceable: bool = True  # whether other words can be put in the place of `word`

    @property
    def word_span(self) -> Span:
        return self.sentence[0] + self.word.start, self.sentence[0] + self.word.end

    @property
    def topic(self) -> Topic:
        return "" if self.kind in ("object", "text", "sentence") else topic_of(spelt(self.word.word))

    def question_with(self, rival: str) -> str:
        """The question as it would be if the caption had `rival` for the word."""
        if self.kind == "count":
            return are_there(rival, self.thing)
        if self.kind == "object":
            rival = inflected_name(rival, self.word.plural)
        old, new = (as_asked(word, self.word) for word in (self.word.word, rival))
        place = rf"(?i)(\ban? )?(?<!\w){re.escape(old)}(?!\w)"
        return re.sub(place, lambda found: f"{article(new)} " * bool(found[1]) + new, self.question, count=1)


@dataclass(eq=False)
class Rival:
    """Other words for the claim's place."""

    word: str
    fix: Fix  # of the claim's sentence, or just the words if a server proposed them
    evidence: Evidence = field(default_factory=dict)
    odds: float = 0.0  # that this word is right, against the claim's being true


@dataclass(eq=False)
class Finding:
    claim: Assertion
    evidence: Evidence = field(default_factory=dict)
    suggested: dict[str, float] = field(default_factory=dict)  # other words, with their summed chances
    probed: dict[str, float] = field(default_factory=dict)  # the log-probability of each answer to its probe
    rivals: list[Rival] = field(default_factory=list)
    odds: float = 0.0  # that it is false, rivals included
    doubt: float = 0.0  # the chance of that, less what is the fault of the thing that it speaks of
    fix: Fix | None = None
    confidence: float = 0.0  # that the fix makes the caption truer

    @property
    def chance(self) -> float:
        return self.odds / (1 + self.odds)

    @property
    def best_rival(self) -> Rival | None:
        return max(self.rivals, key=lambda rival: rival.odds, default=None)

    def suggest(self, log_probs: dict[str, float]) -> None:
        """Take in those of a model's words that could stand in the claim's place."""
        for word, log_prob in log_probs.items():
            self.suggested[word] = self.suggested.get(word, 0.0) + math.exp(log_prob)
