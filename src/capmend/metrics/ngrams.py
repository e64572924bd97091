"""References as an index of their n-grams, which BLEU and CIDEr-D both match candidates against."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

ORDERS = 4

Caption = Sequence[int]  # token ids, from 0 to 2**31 - 1
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def key(high: Ints, low: Ints) -> Ints:
    """Two numbers below 2**31 as one, which sorts by the first and then the second."""
    return high << 31 | low


def parts(keys: Ints) -> tuple[Ints, Ints]:
    return keys >> 31, keys & (2**31 - 1)


def sizes_of(groups: Sequence[Sized]) -> Ints:
    return np.fromiter(map(len, groups), np.int64, len(groups))


def ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Every `range(start, start + size)` end to end: the range that each value is from, and the values."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - (np.cumsum(sizes) - sizes))[owner]


class Text:
    """Captions laid end to end."""

    def __init__(self, tokens: Ints, lengths: Ints) -> None:
        self.tokens = tokens
        self.lengths = lengths
        self.starts = np.cumsum(lengths) - lengths
        self.caption = np.repeat(np.arange(len(lengths)), lengths)  # of each token

    @classmethod
    def of(cls, captions: Sequence[Caption]) -> "Text":
        lengths = sizes_of(captions)
        return cls(np.fromiter(chain.from_iterable(captions), np.int64, int(lengths.sum())), lengths)

    def ngrams(self, identify: Callable[[int, Ints], Ints]) -> Iterator[tuple[Ints, Ints]]:
        """For each order in turn, the caption and the id of every n-gram.

        An n-gram's key is the id of all but its last token, beside that token. `identify` gets an order and
        its distinct keys, sorted, and returns their ids.
        """
        base = int(self.tokens.max(initial=0)) + 1
        room = (self.starts + self.lengths)[self.caption] - np.arange(len(self.tokens))
        starts, grams = np.arange(len(self.tokens)), np.zeros_like(self.tokens)
        for order in range(ORDERS):
            fits = room[starts] > order
            starts = starts[fits]
            longer = grams[fits] * base + self.tokens[starts + order]
            distinct, inverse = np.unique(longer, return_inverse=True)
            grams = identify(order, key(*np.divmod(distinct, base)))[inverse]
            yield self.caption[starts], grams


@dataclass(frozen=True)
class Counts:
    """The distinct n-grams of one order in each caption."""

    caption: Ints
    gram: Ints
    count: Ints


@dataclass(frozen=True)
class Matches:
    """The n-grams of one order that candidates share with references of their image."""

    entry: Ints  # index into the candidates' `Counts`, ascending
    slot: Ints  # which of the image's references
    count: Ints  # occurrences in that reference


class References:
    """Each image's references, prepared once. Lists of four hold one item for each order of n-gram."""

    def __init__(self, text: Text, sizes: Ints) -> None:
        if not (len(sizes) and sizes.all()):
            raise ValueError("there must be an image, and every image needs a reference")
        self.sizes = sizes  # each image's number of references
        self.first = np.cumsum(sizes) - sizes
        self.lengths = text.lengths
        self._slots = int(sizes.max())
        image, slot = ranges(np.zeros_like(sizes), sizes)

        self.keys: list[Ints] = []  # sorted; an n-gram's id is its place here
        self._postings: list[Ints] = []  # sorted (image, n-gram, slot), each packed into one number
        self._counts: list[NDArray[np.integer]] = []
        for caption, grams in text.ngrams(self._learn):
            first = (image * len(self.keys[-1]) * self._slots + slot)[caption]
            postings, counts = np.unique(first + grams * self._slots, return_counts=True)
            self._postings.append(postings)
            self._counts.append(counts.astype(np.min_scalar_type(counts.max(initial=0))))

    @classmethod
    def of(cls, references: "Sequence[Sequence[Caption]] | References") -> "References":
        if isinstance(references, References):
            return references
        return cls(Text.of(list(chain.from_iterable(references))), sizes_of(references))

    def _learn(self, order: int, keys: Ints) -> Ints:
        self.keys.append(keys)
        return np.arange(len(keys))

    def __len__(self) -> int:
        return len(self.sizes)

    def counts(self, order: int) -> tuple[Counts, NDArray[np.bool_]]:
        """The references' own n-grams, and which entries are the first of their n-gram in their image."""
        image_gram, slot = np.divmod(self._postings[order], self._slots)
        image, gram = np.divmod(image_gram, max(len(self.keys[order]), 1))
        counts = Counts(self.first[image] + slot, gram, self._counts[order].astype(np.int64))
        return counts, np.diff(image_gram, prepend=-1) != 0

    def find(self, order: int, keys: Ints) -> Ints:
        """The ids of distinct n-grams. Those in no reference get ids of their own, past the known ones."""
        known = self.keys[order]
        ids = np.searchsorted(known, keys)
        unknown = known.take(ids, mode="clip") != keys if len(known) else np.ones(len(keys), dtype=bool)
        ids[unknown] = len(known) + np.flatnonzero(unknown)
        return ids

    def ids_of(self, other: "References") -> Iterator[Ints]:
        """For each order, the ids here of all the n-grams of `other`."""
        ids = np.zeros(1, dtype=np.int64)
        for order, (prefixes, tokens) in enumerate(map(parts, other.keys)):
            yield (ids := self.find(order, key(ids[prefixes], tokens)))

    def count(self, text: Text) -> list[Counts]:
        """The n-grams of other captions, under these references' ids."""
        counted = (np.unique(key(*pair), return_counts=True) for pair in text.ngrams(self.find))
        return [Counts(*parts(keys), counts) for keys, counts in counted]

    def match(self, order: int, counts: Counts, images: Ints) -> Matches:
        postings, known = self._postings[order], len(self.keys[order])
        entries = np.flatnonzero(counts.gram < known)
        lowest = (images[counts.caption[entries]] * known + counts.gram[entries]) * self._slots
        begin = np.searchsorted(postings, lowest)
        owner, found = ranges(begin, np.searchsorted(postings, lowest + self._slots) - begin)
        return Matches(
            entries[owner], postings[found] - lowest[owner], self._counts[order][found].astype(np.int64)
        )


class Comparison:
    """Candidates matched against the references of their images. A pair is a candidate and one reference."""

    def __init__(self, references: References, candidates: Text, images: Sequence[int] | Ints) -> None:
        indices = np.asarray(images, dtype=np.int64)
        if len(indices) != len(candidates.lengths):
            raise ValueError(f"{len(candidates.lengths)} candidates, but {len(indices)} images")
        if len(indices) and not 0 <= indices.min() <= indices.max() < len(references):
            raise IndexError(f"images must be from 0 to {len(references) - 1}")
        self.references = references
        self.text = candidates
        self.sizes = references.sizes[indices]  # each candidate's number of pairs
        self.first_pair = np.cumsum(self.sizes) - self.sizes
        self.pair_candidate, self.pair_reference = ranges(references.first[indices], self.sizes)
        self.counts = references.count(self.text)
        self.matches = [references.match(order, counts, indices) for order, counts in enumerate(self.counts)]
