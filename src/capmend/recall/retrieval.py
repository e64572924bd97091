"""The interface of retrievers, and the one that needs no training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from capmend.recall.bags import Bags
from capmend.recall.codes import largest
from capmend.recall.memory import Memory, Tokens


@dataclass(frozen=True, eq=False)
class Found:
    """What was retrieved for each image, best first. `found[rows]` takes some of the images."""

    units: np.ndarray  # (B, K) entries, or for the matcher single captions
    similarity: np.ndarray  # (B, K) −∞ where the memory had no more to give

    @classmethod
    def best(cls, similarity: np.ndarray, count: int) -> "Found":
        units = largest(similarity, count)
        return cls(units, np.take_along_axis(similarity, units, 1))

    def __getitem__(self, rows: np.ndarray | list[int] | slice) -> "Found":
        return Found(self.units[rows], self.similarity[rows])


class Retriever(Protocol):
    bags: Bags  # the words of each unit

    def search(self, pooled: np.ndarray, digests: np.ndarray, count: int) -> Found:
        """The best units for raw pooled vectors (B, D), leaving out images with the same digest."""

    def locate(self, unit: int) -> tuple[int, slice]:
        """A unit's entry in the memory, and which of that entry's captions it stands for."""

    def extended(self, memory: Memory, tokens: Tokens) -> "Retriever":
        """The retriever of `memory`, which is this one's with the entries of `tokens` added."""

    def save(self, folder: Path) -> None:
        """Store whatever the retriever needs beside the memory."""


class NearestImages:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.bags = memory.bags

    def search(self, pooled: np.ndarray, digests: np.ndarray, count: int) -> Found:
        similarity = self.memory.similarities(pooled)
        similarity[digests[:, None] == self.memory.digests] = -np.inf
        return Found.best(similarity, count)

    def locate(self, unit: int) -> tuple[int, slice]:
        return unit, slice(None)

    def extended(self, memory: Memory, tokens: Tokens) -> "NearestImages":
        return NearestImages(memory)

    def save(self, folder: Path) -> None:
        pass
