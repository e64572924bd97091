"""Keeping taught entries out of the recall of unrelated images."""

from collections.abc import Callable

import numpy as np

from capmend.recall.retrieval import Found, Retriever


class GatedRetriever:
    """Searches `extended` for the images that `admits` accepts, and `base`, its first part, for the others.

    Otherwise a taught entry at the far end of an image's neighbours would now and then change its caption.
    """

    def __init__(self, base: Retriever, extended: Retriever, admits: Callable[[np.ndarray], bool]) -> None:
        self.base, self.whole, self.admits = base, extended, admits
        self.bags, self.locate = extended.bags, extended.locate
        self.extended, self.save = extended.extended, extended.save

    def search(self, pooled: np.ndarray, digests: np.ndarray, count: int) -> Found:
        shape = len(pooled), min(count, len(self.bags))
        units, similarity = np.zeros(shape, np.int64), np.full(shape, -np.inf, np.float32)
        admitted = np.array(list(map(self.admits, pooled)))
        for retriever, rows in ((self.whole, admitted), (self.base, ~admitted)):
            if rows.any():
                found = retriever.search(pooled[rows], digests[rows], count)
                width = found.units.shape[1]
                units[rows, :width], similarity[rows, :width] = found.units, found.similarity
        return Found(units, similarity)
