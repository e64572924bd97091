"""CIDEr-D (Vedantam et al., 2015) on token ids, for scoring and as the reward of self-critical training."""

from collections.abc import Sequence

import numpy as np

from capmend.metrics.ngrams import ORDERS, Caption, Comparison, Counts, Floats, Ints, References, Text

SIGMA = 6.0  # of the length penalty


class Frequencies:
    """In how many images of a corpus each n-gram occurs, as the weight log(images / that number)."""

    def __init__(self, corpus: Sequence[Sequence[Caption]] | References) -> None:
        self.corpus = References.of(corpus)
        self._weights = []
        for order, keys in enumerate(self.corpus.keys):
            counts, first_in_image = self.corpus.counts(order)
            images = np.bincount(counts.gram[first_in_image], minlength=len(keys) + 1)
            self._weights.append(np.log(len(self.corpus) / np.maximum(images, 1)))  # the last for the unseen

    def weights(self, order: int, grams: Ints) -> Floats:
        """The weights of n-grams, given by their ids in the corpus."""
        return self._weights[order].take(grams, mode="clip")

    def weights_of(self, references: References) -> list[Floats]:
        """The weight of every n-gram of `references`, by its id there."""
        if references is self.corpus:
            return self._weights
        return [self.weights(order, ids) for order, ids in enumerate(self.corpus.ids_of(references))]


def _inverse_norms(counts: Counts, weights: Floats, captions: int) -> Floats:
    """One over the length of each caption's tf-idf vector; 0 where it has none."""
    norms = np.sqrt(np.bincount(counts.caption, (counts.count * weights) ** 2, minlength=captions))
    return np.divide(1, norms, out=np.zeros(captions), where=norms > 0)


class CiderD:
    """References, prepared once, against which any number of candidates are scored.

    `references[i]` holds the captions of image `i`. Frequencies come from these references unless given.
    """

    def __init__(
        self, references: Sequence[Sequence[Caption]] | References, frequencies: Frequencies | None = None
    ) -> None:
        self.references = References.of(references)
        self.frequencies = frequencies or Frequencies(self.references)
        self._weights = self.frequencies.weights_of(self.references)
        self._inverse_norms = []
        for order, weights in enumerate(self._weights):
            counts, _ = self.references.counts(order)
            self._inverse_norms.append(
                _inverse_norms(counts, weights[counts.gram], len(self.references.lengths))
            )

    def score(self, candidates: Sequence[Caption], images: Sequence[int] | Ints) -> Floats:
        """The score of each candidate against the references of `images[i]`; the papers' 120.0 is 1.2."""
        return self.score_comparison(Comparison(self.references, Text.of(candidates), images))

    def score_comparison(self, comparison: Comparison) -> Floats:
        totals = np.bincount(comparison.pair_candidate, self.similarities(comparison), len(comparison.sizes))
        return totals / comparison.sizes

    def similarities(self, comparison: Comparison) -> Floats:
        """CIDEr-D of each pair of a candidate and one reference."""
        candidate, reference = comparison.pair_candidate, comparison.pair_reference
        corpus = self.frequencies.corpus
        in_corpus = comparison.counts if corpus is self.references else corpus.count(comparison.text)
        cosines = np.zeros(len(candidate))
        for order, (counts, matches) in enumerate(zip(comparison.counts, comparison.matches, strict=True)):
            weights = self._weights[order][counts.gram[matches.entry]]
            clipped = np.minimum(counts.count[matches.entry], matches.count) * matches.count * weights**2
            pair = comparison.first_pair[counts.caption[matches.entry]] + matches.slot
            candidate_weights = self.frequencies.weights(order, in_corpus[order].gram)
            cosines += (
                np.bincount(pair, clipped, len(candidate))
                * _inverse_norms(in_corpus[order], candidate_weights, len(comparison.sizes))[candidate]
                * self._inverse_norms[order][reference]
            )
        # coco-caption counts bigrams here. The gap differs only for an empty caption, whose cosines are 0.
        gap = comparison.text.lengths[candidate] - self.references.lengths[reference]
        return 10 * cosines / ORDERS * np.exp(-(gap**2) / (2 * SIGMA**2))


def cider_table(
    candidates: Sequence[Caption], references: Sequence[Caption], frequencies: Frequencies
) -> Floats:
    """CIDEr-D of each candidate (rows) against each single reference (columns)."""
    scorer = CiderD([references], frequencies)
    pairs = scorer.similarities(Comparison(scorer.references, Text.of(candidates), [0] * len(candidates)))
    return pairs.reshape(len(candidates), -1)


def consensus(captions: Sequence[Caption], frequencies: Frequencies) -> int:
    """The index of the caption with the highest mean CIDEr-D against the others."""
    table = cider_table(captions, captions, frequencies)
    np.fill_diagonal(table, 0)
    return int(table.sum(axis=1).argmax())
