"""A sentence under repair, and the changes that can be made to it."""

from collections.abc import Container
from dataclasses import dataclass

from capmend.results import Edit
from capmend.text.diff import apply
from capmend.text.spans import Word, find_words, protected
from capmend.text.splicing import splice
from capmend.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Change:
    """Words `first` to `last`, not including `last`, become `tokens`."""

    first: int
    last: int
    tokens: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Sentence:
    text: str
    words: list[Word]
    tokens: list[str]
    ids: list[int]
    fixed: list[bool]  # the words that are never faults

    @classmethod
    def of(cls, text: str, vocabulary: Vocabulary, trusted: Container[str] = ()) -> "Sentence":
        words = find_words(text)
        tokens = [word.token for word in words]
        kept = protected(text, words, vocabulary)
        fixed = [keep or token in trusted for keep, token in zip(kept, tokens, strict=True)]
        return cls(text, words, tokens, vocabulary.encode(tokens), fixed)

    def __len__(self) -> int:
        return len(self.words)

    def marks(self, boundary: int) -> str:
        """The punctuation and emoji just before word `boundary`, or after the last word."""
        start = self.words[boundary - 1].end if boundary else 0
        return self.text[start : self.words[boundary].start if boundary < len(self) else None].strip()

    def unbroken(self, first: int, last: int) -> bool:
        return not any(self.marks(boundary) for boundary in range(first + 1, last))

    def edit(self, change: Change, confidence: float = 1.0) -> Edit:
        return splice(self.text, self.words, change.first, change.last, change.tokens, confidence)

    def changed(self, change: Change) -> str:
        return apply(self.text, [self.edit(change)])
