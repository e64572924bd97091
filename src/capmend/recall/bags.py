"""Order-free bags of word ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from capmend.text.vocabulary import UNK


@dataclass(frozen=True, eq=False)
class Bags:
    """Bag i is `words[offsets[i]:offsets[i + 1]]`, in order of id and without specials."""

    offsets: np.ndarray  # (N + 1,)
    words: np.ndarray
    counts: np.ndarray  # for each of `words`, how many of the bag's captions use it
    sizes: np.ndarray  # (N,) how many captions went into each bag

    @classmethod
    def of(cls, groups: Iterable[Sequence[Sequence[int]]]) -> "Bags":
        """One bag for each group of captions."""
        offsets, sizes = [0], []
        words: list[int] = []
        counts: list[int] = []
        for captions in groups:
            bag = Counter(word for caption in captions for word in set(caption) if word > UNK)
            ordered = sorted(bag)
            words += ordered
            counts += map(bag.__getitem__, ordered)
            offsets.append(len(words))
            sizes.append(len(captions))
        parts = (offsets, words, counts, sizes)
        return cls(*(np.array(part, np.min_scalar_type(max(part, default=0))) for part in parts))

    def __len__(self) -> int:
        return len(self.sizes)

    def __add__(self, other: "Bags") -> "Bags":
        return Bags(
            np.hstack([self.offsets, other.offsets[1:].astype(np.int64) + len(self.words)]),
            np.hstack([self.words, other.words]),
            np.hstack([self.counts, other.counts]),
            np.hstack([self.sizes, other.sizes]),
        )

    def __getitem__(self, bag: int) -> list[int]:
        """A bag's words, the most used first."""
        span = slice(self.offsets[bag], self.offsets[bag + 1])
        return self.words[span][np.argsort(-self.counts[span].astype(int), kind="stable")].tolist()

    def spread(self, bags: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every word of these bags: its bag's place in `bags`, its id, and its share of the captions."""
        starts = self.offsets[bags].astype(np.int64)
        lengths = self.offsets[bags + 1] - starts
        owner = np.repeat(np.arange(len(bags)), lengths)
        at = np.arange(len(owner)) + (starts - (lengths.cumsum() - lengths))[owner]
        return owner, self.words[at].astype(np.int64), self.counts[at] / self.sizes[bags][owner]

    def rates(self, vocab_size: int) -> np.ndarray:
        """The share of all captions that use each word."""
        return np.bincount(self.words, self.counts, vocab_size) / max(int(self.sizes.sum()), 1)
