"""Vectors in eight bits.

Their products are whole numbers that float32 holds exactly (for up to 1,040 dimensions), so a similarity is
the same to the last bit in any batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

TINY = 1e-12
SAMPLE = 10_000_000  # numbers: 80 MB in float64


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = np.asarray(vectors, np.float64)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), TINY)


def unit_sample(vectors: np.ndarray) -> np.ndarray:
    """Enough of them to estimate a covariance, in bounded RAM."""
    return unit(vectors[:: vectors.size // SAMPLE + 1])


@dataclass(frozen=True, eq=False)
class Codes:
    codes: np.ndarray  # (N, d) int8
    scales: np.ndarray  # (N,) float32

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Codes":
        codes = np.rint(vectors * (127 / np.maximum(np.abs(vectors).max(1, keepdims=True), TINY)))
        scales = np.linalg.norm(vectors, axis=1) / np.maximum(np.linalg.norm(codes, axis=1), 1)
        return cls(codes.astype(np.int8), scales.astype(np.float32))

    @classmethod
    def join(cls, parts: Sequence["Codes"]) -> "Codes":
        return cls(np.vstack([part.codes for part in parts]), np.hstack([part.scales for part in parts]))

    def __getitem__(self, rows: Sequence[int]) -> "Codes":
        return Codes(self.codes[rows], self.scales[rows])

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {"codes": self.codes, "scales": self.scales}

    @property
    def vectors(self) -> np.ndarray:
        return self.codes * self.scales[:, None].astype(np.float64)

    @cached_property
    def _floats(self) -> np.ndarray:
        return self.codes.astype(np.float32)

    def dot(self, other: "Codes") -> np.ndarray:
        """(len(self), len(other))"""
        products = self._floats @ other._floats.T
        products *= other.scales
        products *= self.scales[:, None]
        return products


def largest(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` largest scores, best first. Among equals, the first comes first."""
    count = min(count, scores.shape[1])
    columns = np.empty((len(scores), count), np.int64)
    if count:
        # A sample's bar lies at or under the true one, and spares partitioning whole rows of a large memory.
        sample = scores[:, :: max(1, scores.shape[1] // (256 * count))]
        bars = np.partition(sample, -count, axis=1)[:, -count]
        for i, (row, bar) in enumerate(zip(scores, bars, strict=True)):
            above = np.flatnonzero(row >= bar)
            columns[i] = above[np.argsort(-row[above], kind="stable")[:count]]
    return columns
