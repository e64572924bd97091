"""The caption that agrees best with those of close taught images."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from capmend.metrics.cider import CiderD, Frequencies
from capmend.metrics.ngrams import Comparison, Text
from capmend.teaching.entries import Entry
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary

COUNTED = 2000  # entries whose n-grams set CIDEr's weights
STRANGERS = 5  # empty images counted with them, so that no n-gram weighs nothing
OWN_VOTE = 0.2  # the share of a perfect score that a caption always gives itself


def shared_phrasing(words: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The mean overlap of word pairs, from 0 to 1. Unlike CIDEr, it counts what every caption has."""
    ours, *theirs = (set(pairwise(["", *own, ""])) for own in (words, *references))
    return sum(2 * len(ours & own) / (len(ours) + len(own)) for own in theirs) / len(theirs)


class Jury:
    """Scores a caption by CIDEr-D against weighted captions, which stand in for the unknown references."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.vocabulary = Vocabulary(word for entry in entries for word in entry.uses)
        counted = entries[:: len(entries) // COUNTED + 1]
        corpus = [[self.vocabulary.encode(words) for words in entry.tokens] for entry in counted]
        self.frequencies = Frequencies(corpus + [[[]]] * STRANGERS)

    def table(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """CIDEr-D (candidates, references)."""
        ours, theirs = (
            [self.vocabulary.encode(tokenize(t)) for t in texts] for texts in (candidates, references)
        )
        scorer = CiderD([theirs], self.frequencies)
        comparison = Comparison(scorer.references, Text.of(ours), [0] * len(ours))
        return scorer.similarities(comparison).reshape(len(ours), -1)

    def rank(self, captions: Sequence[str], weights: np.ndarray) -> dict[str, float]:
        """The captions, best first, with their expected scores.

        A caption's vote for itself would drown all others, so it is cut to just above its next highest.
        """
        table = self.table(captions, captions)
        perfect = table.diagonal().copy()
        np.fill_diagonal(table, 0)
        np.fill_diagonal(table, np.maximum(1.05 * table.max(0), OWN_VOTE * perfect))
        scores = (table @ weights).tolist()
        return dict(sorted(zip(captions, scores, strict=True), key=lambda pair: -pair[1]))
