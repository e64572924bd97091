"""References as an index of their n-grams, which BLEU and CIDEr-D both match candidates against."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

ORDERS = 4

Caption = Sequence[int]  # token ids, from 0 to 2**31 - 1
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """All of `range(start, start + size)` end to end, after the index of the range that each value is from."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - (np.cumsum(sizes) - sizes))[owner]


def firsts(values: Ints) -> NDArray[np.bool_]:
    """Which entries of a sorted array differ from the one before."""
    first = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


def _counted(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in order, and how often each occurs. Sorts `values` in place."""
    values.sort()
    starts = np.flatnonzero(firsts(values))
    counts = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=counts[:-1])
    counts[-1:] = len(values) - starts[-1:]
    return values[starts], counts


class Text:
    """Captions laid end to end."""

    def __init__(self, captions: Sequence[Caption]) -> None:
        self.lengths = np.fromiter(map(len, captions), np.int64, len(captions))
        self.tokens = np.fromiter(chain.from_iterable(captions), np.int64, int(self.lengths.sum()))
        self.caption = np.repeat(np.arange(len(captions)), self.lengths)  # of each token
        self._room = np.cumsum(self.lengths)[self.caption] - np.arange(len(self.tokens))

    def extend(self, order: int, starts: Ints, grams: Ints) -> tuple[Ints, Ints]:
        """Lengthen by one token the n-grams that start at `starts`, where their caption has one more.

        Returns their starts and keys. A key is the id of the shorter n-gram beside the new token.
        """
        fits = self._room[starts] > order
        starts = starts[fits]
        return starts, grams[fits] << 31 | self.tokens[starts + order]

    def empty_grams(self) -> tuple[Ints, Ints]:
        return np.arange(len(self.tokens)), np.zeros_like(self.tokens)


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

    def __init__(self, references: Sequence[Sequence[Caption]]) -> None:
        self.sizes = np.fromiter(map(len, references), np.int64, len(references))
        if not (len(self.sizes) and self.sizes.all()):
            raise ValueError("there must be an image, and every image needs a reference")
        self.first = np.cumsum(self.sizes) - self.sizes  # each image's first reference
        self._slots = int(self.sizes.max())
        text = Text(list(chain.from_iterable(references)))
        self.lengths = text.lengths
        image, slot = ranges(np.zeros_like(self.sizes), self.sizes)

        self.keys: list[Ints] = []  # sorted; an n-gram's id is its place here
        self._postings: list[Ints] = []  # sorted (image, n-gram, slot), each packed into one number
        self._counts: list[NDArray[np.integer]] = []
        starts, grams = text.empty_grams()
        for order in range(ORDERS):
            starts, keys = text.extend(order, starts, grams)
            keys, grams = np.unique(keys, return_inverse=True)
            caption = text.caption[starts]
            postings, counts = _counted((image[caption] * len(keys) + grams) * self._slots + slot[caption])
            self.keys.append(keys)
            self._postings.append(postings)
            self._counts.append(counts.astype(np.min_scalar_type(counts.max(initial=0))))

    def __len__(self) -> int:
        return len(self.sizes)

    def counts(self, order: int) -> tuple[Counts, NDArray[np.bool_]]:
        """The references' own n-grams, and which entries are the first of their n-gram in their image."""
        image_gram, slot = np.divmod(self._postings[order], self._slots)
        image, gram = np.divmod(image_gram, max(len(self.keys[order]), 1))
        return Counts(self.first[image] + slot, gram, self._counts[order].astype(np.int64)), firsts(
            image_gram
        )

    def find(self, order: int, keys: Ints) -> Ints:
        """The ids of distinct n-grams. Those that no reference has get ids of their own, past the known ones."""
        known = self.keys[order]
        ids = np.searchsorted(known, keys)
        unknown = known.take(ids, mode="clip") != keys if len(known) else np.ones(len(keys), dtype=bool)
        ids[unknown] = len(known) + np.flatnonzero(unknown)
        return ids

    def count(self, text: Text) -> list[Counts]:
        """The n-grams of other captions, under these references' ids."""
        result = []
        starts, grams = text.empty_grams()
        for order in range(ORDERS):
            starts, keys = text.extend(order, starts, grams)
            keys, inverse = np.unique(keys, return_inverse=True)
            grams = self.find(order, keys)[inverse]
            packed, counts = _counted(text.caption[starts] << 32 | grams)
            result.append(Counts(packed >> 32, packed & 0xFFFFFFFF, counts))
        return result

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

    def __init__(
        self, references: References, candidates: Sequence[Caption], images: Sequence[int] | Ints
    ) -> None:
        indices = np.asarray(images, dtype=np.int64)
        if len(indices) != len(candidates):
            raise ValueError(f"{len(candidates)} candidates, but {len(indices)} images")
        if len(indices) and not 0 <= indices.min() <= indices.max() < len(references):
            raise IndexError(f"images must be from 0 to {len(references) - 1}")
        self.references = references
        self.text = Text(candidates)
        self.sizes = references.sizes[indices]  # each candidate's number of pairs
        self.first_pair = np.cumsum(self.sizes) - self.sizes
        self.pair_candidate, self.pair_reference = ranges(references.first[indices], self.sizes)
        self.counts = references.count(self.text)
        self.matches = [references.match(order, counts, indices) for order, counts in enumerate(self.counts)]
