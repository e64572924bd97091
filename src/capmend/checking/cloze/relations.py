"""What a collection's captions show about its words: which fill the same slots, and which mean the same.

Words that fill the same slots but do not describe the same images are contrasts ("red" and "blue"), and one
can be a fault for the other. Words that do describe the same images are synonyms ("dog" and "puppy").
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import chain, pairwise, product

import numpy as np

from capmend.recall.lexicon import content_words
from capmend.text.vocabulary import END, START, Vocabulary

RELATED_WORDS = 5000  # the commonest content words get relations; the rest are never swapped
CONTEXTS = 1000
NEIGHBOURS = 96
PARTNERS = 16
SYNONYM = 0.3  # the overlap from which two words count as one
WELL_SEEN = 20

Ids = Sequence[int]


@dataclass(frozen=True, eq=False)
class Relations:
    """One row a word. Lists of other words are padded with PAD at weight 0."""

    rate: np.ndarray  # (V,) the share of sentences that use the word
    agreement: np.ndarray  # (V,) how much more often than chance another caption of the image uses it too
    neighbours: np.ndarray  # (V, NEIGHBOURS) the words that fill its slots, closest first
    closeness: np.ndarray  # (V, NEIGHBOURS) from 0 to 1
    partners: np.ndarray  # (V, PARTNERS) the neighbours that other captions of the image use in its place
    overlap: np.ndarray  # (V, PARTNERS) from 0 to 1

    @classmethod
    def learn(
        cls,
        vocabulary: Vocabulary,
        sentences: Sequence[Ids],
        pairs: Iterable[tuple[Ids, Ids]],
        earlier: "Relations | None" = None,
    ) -> "Relations":
        """`pairs` are captions of the same or a similar image. `earlier` covers words seldom seen here."""
        size = len(vocabulary)
        counts = np.bincount(np.fromiter(chain.from_iterable(map(set, sentences)), int), minlength=size)
        content = np.array(vocabulary.encode(content_words(vocabulary)), int)
        words = content[np.argsort(-counts[content], kind="stable")][:RELATED_WORDS]
        words = words[counts[words] > 0]
        closeness = _closeness(sentences, words, counts)
        agreement, overlap = _agreement(pairs, words)
        overlap *= closeness > np.quantile(closeness, 0.8, axis=1, keepdims=True) if len(words) else 0
        learnt = cls(
            (counts / len(sentences)).astype(np.float32),
            np.bincount(words, agreement, size).astype(np.float32),
            *_largest(closeness, words, size, NEIGHBOURS),
            *_largest(np.maximum(overlap, overlap.T), words, size, PARTNERS),
        )
        if earlier:
            kept = np.flatnonzero((counts[: len(earlier.rate)] < WELL_SEEN) & (earlier.rate > 0))
            for field in fields(cls):
                getattr(learnt, field.name)[kept] = getattr(earlier, field.name)[kept]
        return learnt

    def synonyms(self, word: int) -> list[int]:
        return self.partners[word][self.overlap[word] >= SYNONYM].tolist()

    def same(self, word: int, other: int) -> bool:
        return word == other or other in self.synonyms(word) or word in self.synonyms(other)

    def contrast(self, word: int, other: int) -> float:
        """How far two words fill the same slots, as two colours do. It is 0 for unrelated words."""
        ranks = np.flatnonzero(self.neighbours[word] == other)
        return float(np.log(NEIGHBOURS / (ranks[0] + 1))) if len(ranks) else 0.0


def _closeness(sentences: Sequence[Ids], words: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The geometric mean of the Bhattacharyya coefficients of what comes before and what comes after."""
    bigrams = np.array([pair for ids in sentences for pair in pairwise([START, *ids, END])])
    rows = np.full(len(counts), -1)
    rows[words] = np.arange(len(words))
    contexts = np.argsort(-np.bincount(bigrams.ravel(), minlength=len(counts)), kind="stable")[:CONTEXTS]
    columns = np.full(len(counts), -1)
    columns[contexts] = np.arange(len(contexts))
    closeness = np.ones((len(words), len(words)), np.float32)
    for word, context in (bigrams.T, bigrams.T[::-1]):
        table = np.zeros((len(words) + 1, len(contexts) + 1), np.float32)  # the last of each takes the rest
        np.add.at(table, (rows[word], columns[context]), 1)
        roots = np.sqrt(table / (table.sum(1, keepdims=True) + 2))[:-1, :-1]
        closeness *= np.sqrt(roots @ roots.T)
    np.fill_diagonal(closeness, 0)
    return closeness


def _agreement(pairs: Iterable[tuple[Ids, Ids]], words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's Cohen's kappa between captions of one image, and the overlap of each two words.

    Overlap is how often, beyond chance, one caption has the first word where the other has the second,
    against how often the words agree with themselves. The rarer word counts for more, so that a kind of
    thing ("puppy") overlaps with the thing.
    """
    rows = {word: row for row, word in enumerate(words.tolist())}
    size, total = len(words), 0
    shared: list[int] = []
    alone: list[int] = []
    exchanged: list[int] = []
    for pair in pairs:
        one, other = ({rows[word] for word in caption if word in rows} for caption in pair)
        total += 2
        shared += one & other
        alone += one ^ other
        exchanged += [a * size + b for a, b in product(one - other, other - one)]
    both = 2 * np.bincount(np.array(shared, int), minlength=size).astype(np.float32)
    only = np.bincount(np.array(alone, int), minlength=size).astype(np.float32)
    uses, total = both + only, max(total, 1)
    beyond_chance = np.maximum(both - uses**2 / total, 0)
    swaps = np.zeros((size, size), np.float32)
    np.add.at(swaps.reshape(-1), np.array(exchanged, int), 1)
    swaps = swaps + swaps.T - np.outer(only, only / total)
    agreeing = beyond_chance + 0.05 * uses + 12
    swaps /= np.minimum.outer(agreeing, agreeing) ** 0.75 * np.maximum.outer(agreeing, agreeing) ** 0.25
    return beyond_chance / (uses * (1 - uses / total) + 20), np.clip(swaps, 0, 1)


def _largest(table: np.ndarray, words: np.ndarray, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    ids, weights = np.zeros((size, count), np.int32), np.zeros((size, count), np.float32)
    for word, row in zip(words, table, strict=True):
        best = np.argsort(-row, kind="stable")[:count]
        best = best[row[best] > 0]
        ids[word, : len(best)], weights[word, : len(best)] = words[best], row[best]
    return ids, weights
