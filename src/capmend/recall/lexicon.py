"""How well each word fits an image, by the encoder's own text side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from capmend.recall.codes import Codes, unit, unit_sample
from capmend.support.arrays import load_arrays, save_arrays
from capmend.text.english import is_content
from capmend.text.vocabulary import Vocabulary

VERSION = 1
FILE = "lexicon.safetensors"


def content_words(vocabulary: Vocabulary) -> list[str]:
    """The words that can name something in an image."""
    return [word for word in vocabulary.ids if is_content(word)]


@dataclass(frozen=True, eq=False)
class Lexicon:
    ids: np.ndarray  # (W,) the words that it knows
    vectors: Codes  # their text vectors, centred, and divided by the spread of their scores
    mean: np.ndarray  # (D,) of the training images' unit vectors
    vocab_size: int

    @classmethod
    def build(
        cls, vocabulary: Vocabulary, embed: Callable[[Sequence[str]], np.ndarray], pooled: np.ndarray
    ) -> "Lexicon":
        """From `Encoder.text` and the training images' raw pooled vectors (N, D)."""
        words = content_words(vocabulary)
        images = unit_sample(pooled)
        mean = images.mean(0)
        images -= mean
        texts = unit(embed(words))
        texts -= texts.sum(0) / max(len(texts), 1)  # some images are near to every text, which says nothing
        variances = ((texts @ (images.T @ images / len(images))) * texts).sum(1, keepdims=True)
        ids = np.array(vocabulary.encode(words), np.int32)
        vectors = Codes.of(texts / np.sqrt(np.maximum(variances, 1e-6)))
        return cls(ids, vectors, mean.astype(np.float32), len(vocabulary))

    def scores(self, pooled: np.ndarray) -> np.ndarray:
        """z-scores (B, V) from raw pooled vectors; 0 for function words and specials.

        Over the training images, each word's score has mean 0 and deviation 1.
        """
        scores = np.zeros((len(pooled), self.vocab_size), np.float32)
        scores[:, self.ids] = Codes.of(unit(pooled) - self.mean).dot(self.vectors)
        return scores

    def save(self, folder: Path) -> None:
        arrays = {"ids": self.ids, "mean": self.mean, "vocab_size": np.array([self.vocab_size])}
        save_arrays(folder / FILE, arrays | self.vectors.arrays, version=VERSION)

    @classmethod
    def load(cls, folder: Path) -> "Lexicon | None":
        """None for a model without one."""
        if not (folder / FILE).exists():
            return None
        arrays, _ = load_arrays(folder / FILE, VERSION)
        vectors = Codes(arrays["codes"], arrays["scales"])
        return cls(arrays["ids"], vectors, arrays["mean"], int(arrays["vocab_size"][0]))
