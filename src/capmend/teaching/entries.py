"""A taught image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capmend.teaching.wording import Phrase, phrase
from capmend.text.rules import places
from capmend.text.tokenizer import tokenize


@dataclass(frozen=True, eq=False)
class TaughtImage:
    key: str  # the image's content key
    pooled: np.ndarray
    name: str  # the image's file name
    source: str  # the data set that it came from
    captions: Sequence[str]  # as typed; none, if the image only shows a declared word or is a counter-example
    said: str  # the untaught model's own caption
    expected: dict[str, float]  # each word's share of the captions that the untaught model recalls
    shows: Sequence[str] = ()  # the words that the user has declared it an example of
    denied: Sequence[str] = ()  # the words to which it is a counter-example

    @cached_property
    def tokens(self) -> list[list[str]]:
        return [tokenize(caption) for caption in self.captions]

    @cached_property
    def said_tokens(self) -> list[str]:
        return tokenize(self.said)

    @cached_property
    def uses(self) -> Counter[str]:
        """How many of the captions use each word."""
        return Counter(word for words in self.tokens for word in dict.fromkeys(words))

    def has(self, words: Phrase) -> bool:
        """Whether a caption has these words, or the image was declared to show them."""
        return any(places(words, tokens) for tokens in self.tokens) or words in map(phrase, self.shows)

    def surprises(self, word: str) -> bool:
        """Whether the untaught model neither writes nor recalls `word` for this image."""
        return word not in self.expected and word not in self.said_tokens
