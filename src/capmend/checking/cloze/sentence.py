"""A sentence as the cloze model reads it."""

from dataclasses import dataclass

from capmend.text.spans import Word, find_words, protected
from capmend.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Sentence:
    words: list[Word]
    tokens: list[str]
    ids: list[int]
    fixed: list[bool]  # the words that are never faults

    @classmethod
    def of(cls, text: str, vocabulary: Vocabulary) -> "Sentence":
        words = find_words(text)
        tokens = [word.token for word in words]
        return cls(words, tokens, vocabulary.encode(tokens), protected(text, words, vocabulary))
