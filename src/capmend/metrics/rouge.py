"""ROUGE-L (Lin, 2004) as coco-caption has it: the best precision and the best recall over the references."""

from collections.abc import Sequence

from rapidfuzz.distance.LCSseq import similarity as longest_common

BETA = 1.2


def rouge_l(candidate: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    common = [longest_common(candidate, reference) for reference in references]
    if not any(common):
        return 0.0
    precision = max(common) / len(candidate)
    recall = max(count / len(words) for count, words in zip(common, references, strict=True) if count)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)
