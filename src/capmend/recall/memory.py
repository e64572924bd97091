"""What a model remembers of its training images: a key, a bag of words and, on request, the captions."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from capmend.recall.bags import Bags
from capmend.recall.codes import TINY, Codes, unit, unit_sample
from capmend.support.arrays import from_json, load_arrays, save_arrays, to_json

VERSION = 1
FILE = "memory.safetensors"
KEY_SIZE = 192
WHITENING = 0.3  # a component is divided by its variance to this power; 0.5 would whiten in full
LEAST_VARIANCE = 0.1  # of the mean variance, added to each, as few images leave some at 0
CHUNK = 4096

Tokens = Sequence[Sequence[Sequence[int]]]  # image → captions → word ids


def digests(content_keys: Iterable[str]) -> np.ndarray:
    """64 bits of each content key, which is enough to recognise an image."""
    data = b"".join(hashlib.blake2b(key.encode(), digest_size=8).digest() for key in content_keys)
    return np.frombuffer(data, "<i8")


@dataclass(frozen=True, eq=False)
class KeyProjection:
    """Pooled vectors to keys: centred, cut to the principal components, and partly whitened."""

    mean: np.ndarray  # (D,)
    basis: np.ndarray  # (D, d) float16

    @classmethod
    def fit(cls, pooled: np.ndarray) -> "KeyProjection":
        sample = unit_sample(pooled)
        mean = sample.mean(0)
        sample -= mean
        variances, directions = np.linalg.eigh(sample.T @ sample)
        variances = np.maximum(variances, 0) / max(variances.mean(), TINY) + LEAST_VARIANCE
        basis = (directions * variances**-WHITENING)[:, ::-1][:, :KEY_SIZE]
        return cls(mean.astype(np.float32), basis.astype(np.float16))

    @property
    def explained(self) -> np.ndarray:
        """Each component's share of the training images' variance, which the whitening left in its length."""
        lengths = np.linalg.norm(self.basis.astype(np.float64), axis=0)
        return (lengths ** (-1 / WHITENING) - LEAST_VARIANCE) / len(self.basis)

    def __call__(self, pooled: np.ndarray) -> Codes:
        basis = self.basis.astype(np.float64)
        chunks = np.array_split(pooled, len(pooled) // CHUNK + 1)
        return Codes.of(np.concatenate([unit((unit(chunk) - self.mean) @ basis) for chunk in chunks]))


@dataclass(frozen=True, eq=False)
class Memory:
    """One entry an image."""

    projection: KeyProjection
    keys: Codes
    digests: np.ndarray  # (N,)
    bags: Bags
    captions: Sequence[Sequence[str]] | None = None
    sources: Sequence[str | None] | None = None

    @classmethod
    def build(
        cls,
        pooled: np.ndarray,
        content_keys: Sequence[str],
        tokens: Tokens,
        captions: Sequence[Sequence[str]] | None = None,
        sources: Sequence[str] | None = None,
    ) -> "Memory":
        """From raw pooled vectors (N, D) and, for each image, its captions as word ids and as text."""
        projection = KeyProjection.fit(pooled)
        return cls(projection, projection(pooled), digests(content_keys), Bags.of(tokens), captions, sources)

    def __len__(self) -> int:
        return len(self.digests)

    def extended(
        self, pooled: np.ndarray, tokens: Tokens, captions: Sequence[Sequence[str]], sources: Sequence[str]
    ) -> "Memory":
        """With more entries. They have no digest, so their own images do recall them."""
        return Memory(
            self.projection,
            Codes.join([self.keys, self.projection(pooled)]),
            np.pad(self.digests, (0, len(pooled))),
            self.bags + Bags.of(tokens),
            [*(self.captions or [()] * len(self)), *captions],
            [*(self.sources or [None] * len(self)), *sources],
        )

    def similarities(self, pooled: np.ndarray) -> np.ndarray:
        """Cosines (B, N) between these images' keys and the memory's."""
        return self.projection(pooled).dot(self.keys)

    def save(self, folder: Path) -> None:
        texts = to_json({"captions": self.captions, "sources": self.sources})
        arrays = vars(self.projection) | self.keys.arrays | vars(self.bags)
        arrays |= {"digests": self.digests, "texts": texts}
        save_arrays(folder / FILE, arrays, version=VERSION)

    @classmethod
    def load(cls, folder: Path) -> "Memory":
        arrays, _ = load_arrays(folder / FILE, VERSION)
        return cls(
            KeyProjection(arrays["mean"], arrays["basis"]),
            Codes(arrays["codes"], arrays["scales"]),
            arrays["digests"],
            Bags(arrays["offsets"], arrays["words"], arrays["counts"], arrays["sizes"]),
            **from_json(arrays["texts"]),
        )
