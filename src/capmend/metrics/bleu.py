"""BLEU-1 to BLEU-4 (Papineni et al., 2002), with coco-caption's closest reference length and smoothing."""

import numpy as np

from capmend.metrics.ngrams import ORDERS, Comparison, Floats

BLEU_KEYS = tuple(f"Bleu_{n}" for n in range(1, ORDERS + 1))
_TINY, _SMALL = 1e-15, 1e-9  # what coco-caption adds above and below each ratio


def bleu_statistics(comparison: Comparison) -> Floats:
    """For each candidate: n-grams matched (4), n-grams (4), and the length of the closest reference.

    Summed over any set of candidates, these give that set's BLEU.
    """
    lengths = comparison.text.lengths
    columns = []
    for counts, matches in zip(comparison.counts, comparison.matches, strict=True):
        most = np.zeros_like(counts.count)
        np.maximum.at(most, matches.entry, matches.count)
        columns.append(np.bincount(counts.caption, np.minimum(counts.count, most), len(lengths)))
    columns += [np.maximum(lengths - order, 0) for order in range(ORDERS)]

    gap = comparison.references.lengths[comparison.pair_reference] - lengths[comparison.pair_candidate]
    rank = np.minimum.reduceat(2 * np.abs(gap) + (gap > 0), comparison.first_pair)  # the shorter wins a tie
    columns.append(lengths + np.where(rank % 2, 1, -1) * (rank // 2))
    return np.stack(columns, axis=-1).astype(np.float64)


def bleu(statistics: Floats) -> Floats:
    """(..., 9) statistics to (..., 4) scores."""
    matched, total, reference_length = np.split(statistics, [ORDERS, 2 * ORDERS], axis=-1)
    precision = np.cumprod((matched + _TINY) / (total + _SMALL), axis=-1) ** (1 / np.arange(1, ORDERS + 1))
    ratio = (total[..., :1] + _TINY) / (reference_length + _SMALL)
    return precision * np.exp(np.minimum(1 - 1 / ratio, 0))
