"""ROUGE-L (Lin, 2004) as coco-caption has it: the best precision and the best recall over the references."""

from collections.abc import Sequence

import numpy as np

from capmend.metrics.ngrams import Floats, Ints, Text, firsts, key, ranges

BETA = 1.2
_WORD_BITS = 63


def rouge_l(candidates: Text, references: Text, sizes: Ints, images: Sequence[int] | Ints) -> Floats:
    """The score of each candidate against the references of `images[i]`. Image `i` has `sizes[i]` of them."""
    pairs = sizes[images]
    candidate, reference = ranges((np.cumsum(sizes) - sizes)[images], pairs)
    common = np.zeros(len(candidate))
    short = candidates.lengths[candidate] <= _WORD_BITS
    for chosen, kind in ((short, np.uint64), (~short, object)):  # Python's integers have any number of bits
        if chosen.any():
            common[chosen] = _common(candidates, candidate[chosen], references, reference[chosen], kind)

    first_pair = np.cumsum(pairs) - pairs
    precision = np.maximum.reduceat(common, first_pair) / np.maximum(candidates.lengths, 1)
    recall = np.maximum.reduceat(common / np.maximum(references.lengths[reference], 1), first_pair)
    above, below = (1 + BETA**2) * precision * recall, recall + BETA**2 * precision
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def _common(candidates: Text, candidate: Ints, references: Text, reference: Ints, kind: type) -> Ints:
    """The length of each pair's longest common subsequence.

    A row of the usual table is one integer, with a zero bit wherever the row steps up (Hyyrö, 2004).
    """
    # For each word of each candidate, a bit for every place that it has there.
    words = key(candidates.caption, candidates.tokens)
    order = np.argsort(words, kind="stable")
    distinct = np.flatnonzero(firsts(words[order]))
    words = np.append(words[order[distinct]], np.iinfo(np.int64).max)
    bits = 1 << (order - candidates.starts[candidates.caption[order]]).astype(kind)
    places = np.append(np.bitwise_or.reduceat(bits, distinct), np.zeros(1, kind))

    full = (1 << candidates.lengths[candidate].astype(kind)) - 1
    rows = full.copy()
    starts, lengths = references.starts[reference], references.lengths[reference]
    running = np.arange(len(candidate))
    for position in range(int(lengths.max())):
        running = running[lengths[running] > position]
        wanted = key(candidate[running], references.tokens[starts[running] + position])
        found = np.searchsorted(words, wanted)
        shared = words[found] == wanted
        pair = running[shared]
        row = rows[pair]
        matched = row & places[found[shared]]
        rows[pair] = ((row + matched) | (row - matched)) & full[pair]
    return np.array([steps.bit_count() for steps in (rows ^ full).tolist()])
