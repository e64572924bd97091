"""The caption that agrees best with those of close taught images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from capmend.metrics.cider import CiderD, Frequencies
from capmend.metrics.ngrams import Comparison, Text
from capmend.teaching.entries import Entry
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary

COUNTED = 2000  # entries whose n-grams set CIDEr's weights
STRANGERS = 5  # empty images counted with them, so that no n-gram weighs nothing
PARENTS = 10
OWN_VOTE = 0.2  # what a caption's vote for itself, or for a splice of itself, is worth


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

    def rank(self, captions: Sequence[str], weights: np.ndarray, *, splice: bool = True) -> dict[str, float]:
        """The captions and splices of the best of them, best first, with their expected scores."""
        votes = self.table(captions, captions) * weights
        scores = votes.sum(1) - (1 - OWN_VOTE) * votes.diagonal()
        support = dict(zip(captions, scores.tolist(), strict=True))
        best = {captions[i]: i for i in np.argsort(-scores, kind="stable")}
        parents = list(best.values())[:PARENTS]
        if splice and (children := {t: p for t, *p in _splices(captions, parents) if t not in support}):
            votes = self.table(list(children), captions) * weights
            own = np.take_along_axis(votes, np.array(list(children.values())), 1).sum(1)
            support |= zip(children, (votes.sum(1) - (1 - OWN_VOTE) * own).tolist(), strict=True)
        return dict(sorted(support.items(), key=lambda pair: -pair[1]))


def _splices(captions: Sequence[str], parents: Sequence[int]) -> Iterator[tuple[str, int, int]]:
    """One caption's start with another's end, joined where both have the same two words."""
    words = {i: captions[i].split() for i in parents}
    joints = defaultdict(list)
    for i, own in words.items():
        for at in range(1, min(len(own), 40)):
            joints[own[at - 1].lower(), own[at].lower()].append((i, at))
    for meeting in joints.values():
        for i, end in meeting:
            for j, start in meeting:
                spliced = words[i][:end] + words[j][start:]
                pairs = list(pairwise(spliced))
                if i != j and len(set(pairs)) == len(pairs):
                    yield " ".join(spliced), i, j
