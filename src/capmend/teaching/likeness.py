"""Whether an image is like the examples of a name, or of a word for a kind."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from capmend.recall.codes import TINY, Codes, unit
from capmend.recall.recaller import Recaller
from capmend.teaching.entries import TaughtImage
from capmend.teaching.glossary import Name

# "dev" marks a value that was chosen with the teaching benchmarks on `--split dev`. The rest are by hand.

# An individual
OF_ITS_KIND = 0.4  # the share of a training image's captions that must have the stand-in
OUTDONE = 0.99  # dev: the share of those images that a likeness must exceed
LEAST_LIKENESS = 0.5  # dev
SPREAD = 2  # dev: an image may lie this many times as far from the examples as they do from each other
ENOUGH_LIKENESS = 0.8  # the most that this asks, or a burst of near copies would leave no room for others
FEW_STRANGERS = 30  # under so many others of its kind, the user is asked for counter-examples

# A kind
TYPICAL = 0.35  # how typical of its examples an image must be
KNOWN_WORD = 0.15  # added to that for a word that the model knows, as it may well mean something else
FEW_EXAMPLES = 0.25  # over the number of examples, taken off how typical an image is
SLACK = 0.06  # dev: of similarity, by which the word for a varied subject reaches further


class Look:
    """What a name's examples look like. Each `similarity` is that of one image to every entry."""

    def __init__(
        self, name: Name, entries: Sequence[TaughtImage], rows: Mapping[str, int], keys: Codes, base: Recaller
    ) -> None:
        self.name, self.base = name, base
        self.examples, self.counters = [rows[k] for k in name.examples], [rows[k] for k in name.counters]
        self.vectors = keys[self.examples].vectors
        self.cohesion = max(float(np.square(self.vectors.mean(0)).sum()), TINY)  # their mean similarity
        #: How far the memory expects the model's word in the examples themselves.
        self.usual = float(np.mean([name.expected(entries[i].expected) for i in self.examples]))

    def typical(self, similarity: np.ndarray) -> float:
        """1 at the centre of the examples, and 0 for an unrelated image. Few examples count for less."""
        return float(similarity[self.examples].mean()) / self.cohesion - FEW_EXAMPLES / len(self.examples)

    def is_countered(self, similarity: np.ndarray) -> bool:
        """Whether the image is more like a counter-example than like any example."""
        return bool(similarity[self.counters].max(initial=-1) > similarity[self.examples].max())

    def fits(self, similarity: np.ndarray) -> bool:
        if self.name.individual:  # the cosine between the image's key and the mean of the examples' keys
            return float(similarity[self.examples].mean()) / self.cohesion**0.5 >= self._bar
        known = all(word in self.base.vocabulary for word in self.name.words)
        return self.typical(similarity) + SLACK / self.cohesion >= TYPICAL + KNOWN_WORD * known

    @property
    def reach(self) -> str:
        """Where the name will be used, for people to read."""
        if not self.name.individual:
            return "used for every one" if self.name.everywhere else "used for similar images"
        if len(self.examples) > 1 and self._own < self._bar:
            return "but they are no more alike than strangers are, so few new images will get it"
        if len(self._strangers) < FEW_STRANGERS and not self.counters:
            return "the model knows few others of its kind, so add some as counter-examples"
        return "used only on a strong likeness"

    @cached_property
    def _bar(self) -> float:
        """The likeness from which an image shows the individual."""
        others = float(np.quantile(self._strangers, OUTDONE)) if len(self._strangers) else 0
        return max(LEAST_LIKENESS, others, min(1 - SPREAD * (1 - self._own), ENOUGH_LIKENESS))

    @property
    def _own(self) -> float:
        """The mean likeness of each example to the rest; 0 if there is only one."""
        return float((self.vectors * unit(self.vectors.sum(0) - self.vectors)).sum(1).mean())

    @cached_property
    def _strangers(self) -> np.ndarray:
        """The likeness of the model's training images of the same kind, which stand for all others."""
        memory, vocabulary = self.base.memory, self.base.vocabulary
        images, words, shares = memory.bags.spread(np.arange(len(memory)))
        wanted = np.isin(words, vocabulary.encode(noun for noun in self.name.nouns if noun in vocabulary))
        rows = np.flatnonzero(np.bincount(images[wanted], shares[wanted]) >= OF_ITS_KIND)
        return memory.keys[rows.tolist()].vectors @ unit(self.vectors.sum(0))
