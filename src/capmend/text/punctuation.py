"""Where a collection puts commas and the like between words, since the tokenizer drops them.

Marks are kept by context: "left right" for two words, and "left " or " right" for one beside any other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from capmend.text.spans import Word, find_words

MARKS = ("", ",", ":", ";", ".")
MOST_CAPTIONS = 50_000  # a larger collection is sampled
FEWEST = 3  # uses of a mark in one context
SETTLED = 0.8  # one word decides if it has a mark in this share of its uses


def _gaps(text: str) -> Iterator[tuple[Word, Word, str]]:
    for left, right in pairwise(find_words(text)):
        gap = text[left.end : right.start]
        if gap and gap.strip() in MARKS:
            yield left, right, gap.strip()


def _mark(marks: Mapping[str, str], left: str, right: str) -> str:
    return marks.get(f"{left} {right}", marks.get(f"{left} ", marks.get(f" {right}", "")))


def learn_marks(captions: Sequence[str]) -> dict[str, str]:
    words: defaultdict[str, Counter[str]] = defaultdict(Counter)
    pairs: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for caption in captions[:: len(captions) // MOST_CAPTIONS + 1]:
        for left, right, mark in _gaps(caption):
            for counts in (words[f"{left.token} "], words[f" {right.token}"], pairs[left.token, right.token]):
                counts[mark] += 1
    marks = {}
    for context, counts in words.items():
        ((mark, count),) = counts.most_common(1)
        if mark and count >= max(FEWEST, SETTLED * counts.total()):
            marks[context] = mark
    for pair, counts in pairs.items():
        ((mark, count),) = counts.most_common(1)
        settled = count > counts.total() / 2 and (count >= FEWEST or not mark)
        if settled and mark != _mark(marks, *pair):
            marks[" ".join(pair)] = mark
    return marks


def punctuate(text: str, marks: Mapping[str, str], start: int = 0) -> str:
    """`text` with the marks that it lacks from `start` on."""
    for left, right, typed in reversed(list(_gaps(text)) if marks else []):
        if not typed and left.start >= start and (mark := _mark(marks, left.token, right.token)):
            rest = text[right.start :]
            opens = mark == "." and text[right.start : right.end].islower()
            text = f"{text[: left.end]}{mark} {rest[0].title() if opens else rest[0]}{rest[1:]}"
    return text
