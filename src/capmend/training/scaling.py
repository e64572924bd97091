"""How the default recipe follows the size of a collection."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MOST_WORDS = 80
LONG_QUANTILE = 0.995
# Set by hand, so that Flickr8k (360,000 tokens) gets sizes that two cores can train.
HIDDEN_SIZES, HIDDEN_GROWS_AT = (192, 256, 384), (200_000, 2_000_000)  # tokens
MIN_COUNT_GROWS_AT = (20_000, 100_000, 300_000, 600_000)  # tokens; it ends at the papers' 5
ONE_SENTENCE = 30  # words; longer captions repeat trigrams with good reason


@dataclass(frozen=True)
class Size:
    """The defaults are Flickr8k's. They stand in until the data has been read."""

    images: int = 6000
    captions: int = 30_000
    tokens: int = 360_000
    long_caption: int = 24  # one caption in 200 is longer
    warm: bool = False  # training starts from a model, and must not wash it out

    @classmethod
    def of(cls, tokens: Sequence[Sequence[Sequence[str]]]) -> "Size":
        lengths = [len(words) for captions in tokens for words in captions]
        long_caption = round(np.quantile(lengths, LONG_QUANTILE))
        return cls(len(tokens), len(lengths), sum(lengths) + len(lengths), long_caption)


def scaled(size: Size) -> dict[str, Any]:
    """Less data gets more epochs, smaller batches and rarer words."""
    epochs = _within(6 * (Size.tokens / size.tokens) ** 0.4, 3, 24)
    batch = _within(size.captions / 200, 16, 128)
    hidden = HIDDEN_SIZES[bisect(HIDDEN_GROWS_AT, size.tokens)]
    rate = round(7e-3 * (batch / 128) ** 0.3 * min(1, 256 / hidden) * (0.4 if size.warm else 1), 5)
    words = _within(size.long_caption, 8, MOST_WORDS)
    critical = _within((Size.images / size.images) ** 0.4 * min(1, 24 / words), 1, 3)

    def stage(share: float) -> dict[str, Any]:
        count = max(2, round(epochs * share))
        return {
            "epochs": count,
            "batch": batch,
            "rate": rate,
            "word_rate": 4,
            "sampling_every": max(1, count // 3),
        }

    return {
        "text.min_count": 1 + bisect(MIN_COUNT_GROWS_AT, size.tokens),
        "text.max_words": words,
        "search.max_words": words,
        "search.block_ngrams": 3 if words <= ONE_SENTENCE else 5,
        "captioner.model.hidden": hidden,
        "captioner.cross_entropy": stage(1),
        "editnet.model.hidden": hidden,
        "editnet.cross_entropy": stage(0.5),
        "editnet.self_critical": {"epochs": critical, "batch": _within(size.images / 10, 60, 200)},
        "dcnet.cross_entropy": stage(0.4),
        "dcnet.mse.batch": batch,
    }


def _within(value: float, least: int, most: int) -> int:
    return min(most, max(least, round(value)))
