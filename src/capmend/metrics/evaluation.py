"""All the n-gram scores of one caption for each image."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from capmend.metrics.bleu import BLEU_KEYS, bleu, bleu_statistics
from capmend.metrics.cider import CiderD, Frequencies
from capmend.metrics.ngrams import Comparison, Floats, References, Text, sizes_of
from capmend.metrics.rouge import rouge_l
from capmend.text.token_rules import JOINER

Words = Sequence[str]


@dataclass(frozen=True)
class Evaluation:
    """Scores under coco-caption's keys and on its scale, where the papers' 120.0 is 1.2."""

    corpus: dict[str, float]
    per_image: dict[str, Floats]
    bleu_statistics: Floats  # (images, 9); corpus BLEU comes from their sum, and is no mean over images


class WordIds(dict[str, int]):
    """Gives each new word the next id."""

    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]

    def text(self, captions: Sequence[Words]) -> Text:
        """Tokens such as "1 1/2" are split: in coco-caption they are one word only to ROUGE-L."""
        if JOINER in "".join(chain.from_iterable(captions)):
            captions = [" ".join(words).split() for words in captions]
        lengths = sizes_of(captions)
        ids = map(self.__getitem__, chain.from_iterable(captions))
        return Text(np.fromiter(ids, np.int64, int(lengths.sum())), lengths)

    def references(self, images: Sequence[Sequence[Words]]) -> References:
        return References(self.text(list(chain.from_iterable(images))), sizes_of(images))


class Evaluator:
    """Tokenized references, prepared once. CIDEr's frequencies come from them unless `corpus` is given."""

    def __init__(
        self, references: Sequence[Sequence[Words]], corpus: Sequence[Sequence[Words]] | None = None
    ) -> None:
        self._words, self._ids = references, WordIds()
        self._references = self._ids.references(references)
        self._cider = CiderD(self._references, Frequencies(self._ids.references(corpus)) if corpus else None)

    def evaluate(self, candidates: Sequence[Words]) -> Evaluation:
        """Score one tokenized candidate for each image, in the references' order."""
        comparison = Comparison(self._references, self._ids.text(candidates), range(len(self._words)))
        statistics = bleu_statistics(comparison)
        means = {
            "ROUGE_L": np.array(list(map(rouge_l, candidates, self._words))),
            "CIDEr": self._cider.score_comparison(comparison),
        }
        return Evaluation(
            corpus=dict(zip(BLEU_KEYS, bleu(statistics.sum(axis=0)).tolist(), strict=True))
            | {key: float(values.mean()) for key, values in means.items()},
            per_image=dict(zip(BLEU_KEYS, bleu(statistics).T, strict=True)) | means,
            bleu_statistics=statistics,
        )
