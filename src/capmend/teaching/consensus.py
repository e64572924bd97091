"""The caption that agrees best with those of close taught images."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from capmend.metrics.cider import Frequencies, cider_table
from capmend.teaching.entries import TaughtImage
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary

MOST_COUNTED = 2000  # entries whose n-grams set CIDEr's weights, which bounds the time to load
EMPTY_IMAGES = 5  # counted with them, so that no n-gram weighs nothing; set by hand
# A caption's vote for itself: at least this share of a perfect score, and this many times its best for
# another. Both were chosen with `benchmarks/teaching.py --split dev`.
SELF_VOTE, SELF_MARGIN = 0.2, 1.05


def shared_phrasing(words: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The mean overlap of word pairs, from 0 to 1. Unlike CIDEr, it counts what every caption has."""
    ours, *theirs = (set(pairwise(["", *tokens, ""])) for tokens in (words, *references))
    return sum(2 * len(ours & pairs) / (len(ours) + len(pairs)) for pairs in theirs) / len(theirs)


class ConsensusScorer:
    """Scores a caption by CIDEr-D against weighted captions, which stand in for the unknown references."""

    def __init__(self, entries: Sequence[TaughtImage]) -> None:
        self.vocabulary = Vocabulary(word for entry in entries for word in entry.uses)
        counted = entries[:: len(entries) // MOST_COUNTED + 1]
        corpus = [[self.vocabulary.encode(words) for words in entry.tokens] for entry in counted]
        self.frequencies = Frequencies(corpus + [[[]]] * EMPTY_IMAGES)

    def table(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """CIDEr-D (candidates, references)."""
        ours, theirs = (
            [self.vocabulary.encode(tokenize(t)) for t in texts] for texts in (candidates, references)
        )
        return cider_table(ours, theirs, self.frequencies)

    def rank(self, captions: Sequence[str], weights: np.ndarray) -> dict[str, float]:
        """The captions, best first, with their expected scores.

        A caption's vote for itself would drown all others, so it is cut to just above its next highest.
        """
        table = self.table(captions, captions)
        perfect = table.diagonal().copy()
        np.fill_diagonal(table, 0)
        np.fill_diagonal(table, np.maximum(SELF_MARGIN * table.max(0), SELF_VOTE * perfect))
        scores = (table @ weights).tolist()
        return dict(sorted(zip(captions, scores, strict=True), key=lambda pair: -pair[1]))
