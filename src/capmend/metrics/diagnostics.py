"""What n-gram scores hide about a system's captions."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

from capmend.text.english import DANGLING, FUNCTION_WORDS


def repeats(words: Sequence[str]) -> bool:
    """Whether a caption says something twice: a word twice running, or a phrase that names something.

    "a man and a man" repeats; "on a bed on a rug" doesn't.
    """
    seen = set()
    for pair in pairwise(words):
        if pair[0] == pair[1] or (pair in seen and not FUNCTION_WORDS.issuperset(pair)):
            return True
        seen.add(pair)
    return False


def diagnose(
    captions: Sequence[Sequence[str]], training: Iterable[Sequence[str]] | None = None
) -> dict[str, float]:
    """Mean length in words, the number of distinct words, and shares of the captions from 0 to 1."""
    whole = list(map(tuple, captions))
    result = {
        "length": sum(map(len, whole)) / len(whole),
        "distinct_words": len(set(chain.from_iterable(whole))),
        "distinct_captions": len(set(whole)) / len(whole),
        "repetition": sum(map(repeats, whole)) / len(whole),
        "dangling": sum(words[-1] in DANGLING for words in whole if words) / len(whole),
        "empty": whole.count(()) / len(whole),
    }
    if training is not None:
        copied = set(whole).intersection(map(tuple, training))
        result["copied"] = sum(words in copied for words in whole if words) / len(whole)
    return result
