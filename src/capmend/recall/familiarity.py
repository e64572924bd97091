"""Whether an image is like those that a model was trained on. The model's own memory sets each scale."""

from functools import cached_property

import numpy as np

from capmend.recall.codes import unit
from capmend.recall.memory import Memory

# Principal components fit their own images better than new ones, unless there are many images for each.
IMAGES_A_COMPONENT = 20
LEAST_ERROR = 0.05  # where they miss less, as with short vectors, a ratio would be mostly rounding
NEIGHBOURS = 5
SAMPLED = 500  # entries, whose distances from the rest give the scale


class Familiarity:
    def __init__(self, memory: Memory) -> None:
        self.memory, projection = memory, memory.projection
        directions = projection.basis[:, : len(memory) // IMAGES_A_COMPONENT].astype(np.float64)
        self.directions = unit(directions.T)
        self.usual_error = max(1 - projection.explained[: len(self.directions)].sum(), LEAST_ERROR)

    def novelty(self, pooled: np.ndarray) -> float:
        """The share of an image that the training images' principal components miss, over that of those."""
        centred = unit(unit(pooled) - self.memory.projection.mean)
        return float((1 - np.square(self.directions @ centred).sum()) / self.usual_error)

    def rank(self, pooled: np.ndarray) -> float:
        """The share of training images that lie further from their neighbours than this image does."""
        return float((self._usual < _nearness(self.memory.similarities(pooled[None]))).mean())

    @cached_property
    def _usual(self) -> np.ndarray:
        rows = list(range(0, len(self.memory), len(self.memory) // SAMPLED + 1))
        found = []
        for row in rows:  # one at a time, as a memory may be large
            similarities = self.memory.keys[[row]].dot(self.memory.keys)
            similarities[0, row] = -1
            found.append(_nearness(similarities))
        return np.array(found)


def _nearness(similarities: np.ndarray) -> float:
    count = min(NEIGHBOURS, similarities.size)
    return float(np.partition(similarities[0], -count)[-count:].mean())
