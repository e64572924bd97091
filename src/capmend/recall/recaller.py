"""From images to recalled words, with the evidence for each."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capmend.recall.codes import TINY, largest
from capmend.recall.lexicon import Lexicon, content_words
from capmend.recall.memory import Memory, digests
from capmend.recall.retrieval import Found, NearestImages, Retriever
from capmend.recall.settings import RecallSettings
from capmend.results import Recalled
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import PAD, Vocabulary
from capmend.vision.features import Features

CHUNK = 64  # images searched at once
# Words are ranked by these two, which recall more of Flickr8k dev's reference words than either part alone.
FLOOR = 0.002  # added to a word's share before its logarithm is taken
LEXICON_WEIGHT = 0.6  # what one deviation of the lexicon's score is worth, in log share


class RecalledWords(NamedTuple):
    ids: np.ndarray  # (B, M) distinct, padded with PAD
    evidence: np.ndarray  # (B, M, EVIDENCE) zero at the padding


class Recaller:
    """An image never recalls its own entry, nor that of a byte-identical copy."""

    def __init__(
        self,
        memory: Memory,
        vocabulary: Vocabulary,
        settings: RecallSettings,
        lexicon: Lexicon | None = None,
        retriever: Retriever | None = None,
    ) -> None:
        self.memory, self.vocabulary, self.settings, self.lexicon = memory, vocabulary, settings, lexicon
        self.retriever = retriever or NearestImages(memory)
        self.rates = memory.bags.rates(len(vocabulary))
        words = vocabulary.ids if settings.function_words else content_words(vocabulary)
        self.wanted = np.isin(np.arange(len(vocabulary)), vocabulary.encode(words))

    def extended(
        self, pooled: np.ndarray, captions: Sequence[Sequence[str]], sources: Sequence[str]
    ) -> "Recaller":
        """With more entries. Base rates stay, so an image that retrieves none of them recalls what it did."""
        tokens = [[self.vocabulary.encode(tokenize(text)) for text in texts] for texts in captions]
        grown = copy.copy(self)
        grown.memory = self.memory.extended(pooled, tokens, captions, sources)
        grown.retriever = self.retriever.extended(grown.memory, tokens)
        return grown

    def recall(self, images: Sequence[Features]) -> RecalledWords:
        return self.words(np.stack([image.pooled for image in images]), self.search(images))

    def word_scores(self, images: Sequence[Features]) -> np.ndarray | None:
        """The lexicon's score of every word (B, V)."""
        return self.lexicon.scores(np.stack([image.pooled for image in images])) if self.lexicon else None

    def search(self, images: Iterable[Features], count: int | None = None) -> Found:
        """By default the whole pool, so that training searches once and calls `words` for each batch."""
        count = count or max(self.settings.k, self.settings.pool)
        remaining, parts = iter(images), []
        while chunk := list(islice(remaining, CHUNK)):
            pooled = np.stack([image.pooled for image in chunk])
            parts.append(self.retriever.search(pooled, digests(image.key for image in chunk), count))
        return Found(
            np.vstack([part.units for part in parts]), np.vstack([part.similarity for part in parts])
        )

    def words(
        self, pooled: np.ndarray, found: Found, rng: np.random.Generator | None = None
    ) -> RecalledWords:
        """The words of the best k, or with `rng` of k drawn from the pool. `pooled` is raw."""
        settings = self.settings
        share, peak = self.shares(found, rng)
        z = self.lexicon.scores(pooled) if self.lexicon else np.zeros_like(share)
        merit = np.log(share + FLOOR) + LEXICON_WEIGHT * z
        extra = min(settings.lexicon_words, settings.max_words) if self.lexicon else 0
        ids = _best(np.where(self.wanted & (share > 0), merit, -np.inf), settings.max_words - extra)
        if extra:
            merit = np.where(self.wanted & ((share > 0) | (z > 0)), merit, -np.inf)
            np.put_along_axis(merit, ids, -np.inf, 1)
            ids = np.hstack([ids, _best(merit, extra)])

        share, peak, z = (np.take_along_axis(values, ids, 1) for values in (share, peak, z))
        log_share = np.log(share + FLOOR)
        lift = log_share - np.log(self.rates[ids] + FLOOR)
        evidence = np.stack([2 * share, log_share / 2 + 2, lift / 2, 2 * peak, z / 2], 2)
        return RecalledWords(ids, (evidence * (ids != PAD)[..., None]).astype(np.float32))

    def shares(self, found: Found, rng: np.random.Generator | None = None) -> tuple[np.ndarray, np.ndarray]:
        """For every word (B, V), its weighted share of the retrieved captions, and its best similarity."""
        units, similarity = found.units, found.similarity.astype(np.float64)
        if rng is None:
            units, similarity = units[:, : self.settings.k], similarity[:, : self.settings.k]
        else:
            drawn = largest(rng.random(units.shape) + np.isfinite(similarity), self.settings.k)
            units, similarity = np.take_along_axis(units, drawn, 1), np.take_along_axis(similarity, drawn, 1)
        weights = np.exp(
            (similarity - similarity.max(1, keepdims=True, initial=-1)) / self.settings.temperature
        )
        weights /= np.maximum(weights.sum(1, keepdims=True), TINY)
        owner, words, used = self.retriever.bags.spread(units.ravel())
        cells, size = owner // units.shape[1] * len(self.rates) + words, len(units) * len(self.rates)
        share, peak = np.bincount(cells, weights.ravel()[owner] * used, size), np.zeros(size)
        np.maximum.at(peak, cells, similarity.ravel()[owner])
        return share.reshape(len(units), -1), peak.reshape(len(units), -1)

    def entries(self, images: Sequence[Features], count: int = 5) -> list[tuple[Recalled, ...]]:
        """The closest things that each image recalls, for people to read."""
        found = self.search(images, count)
        return [
            tuple(self._entry(*hit) for hit in zip(*row, strict=True) if hit[1] > -np.inf)
            for row in zip(found.units.tolist(), found.similarity.tolist(), strict=True)
        ]

    def _entry(self, unit: int, similarity: float) -> Recalled:
        entry, part = self.retriever.locate(unit)
        return Recalled(
            similarity=similarity,
            words=tuple(self.vocabulary.decode(self.retriever.bags[unit])),
            captions=tuple(self.memory.captions[entry][part]) if self.memory.captions else (),
            source=self.memory.sources[entry] if self.memory.sources else None,
        )

    def save(self, folder: Path, *, keep_text: bool = False) -> None:
        """`keep_text` stores the captions and file names too. Only explanations show them."""
        (self.memory if keep_text else replace(self.memory, captions=None, sources=None)).save(folder)
        self.retriever.save(folder)
        if self.lexicon:
            self.lexicon.save(folder)

    @classmethod
    def load(cls, folder: Path, vocabulary: Vocabulary, settings: RecallSettings) -> "Recaller":
        memory = Memory.load(folder)
        retriever = None
        if settings.retriever == "matcher":
            from capmend.recall.index import CaptionIndex

            retriever = CaptionIndex.load(folder, memory, settings.shortlist)
        return cls(memory, vocabulary, settings, Lexicon.load(folder), retriever)


def _best(merit: np.ndarray, count: int) -> np.ndarray:
    """The `count` words of most merit, with PAD in place of any that has none."""
    ids = largest(merit, count)
    return np.where(np.take_along_axis(merit, ids, 1) > -np.inf, ids, PAD)
