"""ROUGE-L (Lin, 2004) as coco-caption has it: the best precision and the best recall over the references."""

from collections.abc import Hashable, Sequence

BETA = 1.2


def rouge_l(candidate: Sequence[Hashable], references: Sequence[Sequence[Hashable]]) -> float:
    places: dict[Hashable, int] = {}  # for each word, a bit for every place that it has in the candidate
    for place, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << place
    every_place = (1 << len(candidate)) - 1
    longest, recall = 0, 0.0
    for reference in references:
        # The longest common subsequence, a whole row of its table at a time (Hyyrö, 2004).
        row = every_place
        for bits in filter(None, map(places.get, reference)):
            matched = row & bits
            row = (row + matched) | (row - matched)
        common = len(candidate) - (row & every_place).bit_count()
        if common:
            longest = max(longest, common)
            recall = max(recall, common / len(reference))
    if not longest:
        return 0.0
    precision = longest / len(candidate)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)
