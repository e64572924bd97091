"""Telling one individual from others of its kind."""

from dataclasses import dataclass

import numpy as np

from capmend.recall.codes import Codes, unit
from capmend.recall.recaller import Recaller
from capmend.teaching.names import Name

# "dev" marks a value that was chosen with `benchmarks/individuals.py --split dev`. The rest are by hand.
OF_ITS_KIND = 0.4  # the share of a training image's captions that must have the stand-in
OUTDONE = 0.99  # dev: the share of those images that a likeness must exceed
LEAST_LIKENESS = 0.5  # dev
AS_ITS_OWN = 0.75  # and this much of the likeness that the name's own images have to each other
FEW_STRANGERS, AS_ITS_OWN_ALONE = 30, 0.9  # in place of that, where there are under so many to compare with


@dataclass(frozen=True, eq=False)
class Portrait:
    """What an individual looks like. Likeness is the cosine between an image's key and `centre`."""

    centre: np.ndarray
    bar: float  # the likeness from which an image shows it
    own: float | None  # the mean likeness of each example to the rest, if there are several
    strangers: int  # how many others of its kind the model knows

    @classmethod
    def of(cls, name: Name, keys: Codes, base: Recaller) -> "Portrait":
        """`keys` are those of the entries. The model's training images of the kind stand for all others."""
        examples = vectors(keys[name.examples])
        centre = unit(examples.sum(0))
        strangers = vectors(base.memory.keys[_of_kind(name, base)]) @ centre
        bars, own = [LEAST_LIKENESS], None
        if len(strangers):
            bars.append(float(np.quantile(strangers, OUTDONE)))
        if len(examples) > 1:
            own = float((examples * unit(examples.sum(0) - examples)).sum(1).mean())
            bars.append(own * (AS_ITS_OWN if len(strangers) >= FEW_STRANGERS else AS_ITS_OWN_ALONE))
        return cls(centre, max(bars), own, len(strangers))

    def margin(self, key: Codes) -> float:
        """By how much an image's likeness clears the bar."""
        return float(vectors(key)[0] @ self.centre) - self.bar


def vectors(keys: Codes) -> np.ndarray:
    return keys.codes * keys.scales[:, None].astype(np.float64)


def _of_kind(name: Name, base: Recaller) -> list[int]:
    bags = base.memory.bags
    ids = base.vocabulary.encode(old[-1] for old in name.replaces if old[-1] in base.vocabulary)
    at = np.flatnonzero(np.isin(bags.words, ids))
    images = np.searchsorted(bags.offsets, at, "right") - 1
    uses = np.bincount(images, bags.counts[at], len(bags))
    return np.flatnonzero(uses >= np.maximum(OF_ITS_KIND * bags.sizes, 1)).tolist()
