"""All the n-gram scores of one caption for each image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from capmend.metrics.bleu import BLEU_KEYS, bleu, bleu_statistics
from capmend.metrics.cider import CiderD, Frequencies
from capmend.metrics.ngrams import Comparison, Floats, References
from capmend.metrics.rouge import rouge_l
from capmend.text.ptb import JOINER
from capmend.text.tokenizer import tokenize

Words = Sequence[str]


@dataclass(frozen=True)
class Evaluation:
    """Scores under coco-caption's keys and on its scale, where the papers' 120.0 is 1.2."""

    corpus: dict[str, float]
    per_image: dict[str, Floats]
    bleu_statistics: Floats  # (images, 9); corpus BLEU comes from their sum, and is no mean over images

    def __len__(self) -> int:
        return len(self.bleu_statistics)


class Evaluator:
    """Tokenized references, prepared once. CIDEr's frequencies come from them unless `corpus` is given."""

    def __init__(
        self, references: Sequence[Sequence[Words]], corpus: Sequence[Sequence[Words]] | None = None
    ) -> None:
        self._ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._words = references
        self._references = References([self._encode(captions) for captions in references])
        frequencies = Frequencies([self._encode(captions) for captions in corpus]) if corpus else None
        self._cider = CiderD(self._references, frequencies)

    def _encode(self, captions: Sequence[Words]) -> list[list[int]]:
        # In coco-caption a token such as "1 1/2" is one word to ROUGE-L, but two to BLEU and CIDEr.
        if any(JOINER in "".join(words) for words in captions):
            captions = [" ".join(words).split() for words in captions]
        id_of = self._ids.__getitem__
        return [list(map(id_of, words)) for words in captions]

    def evaluate(self, candidates: Sequence[Words]) -> Evaluation:
        """Score one tokenized candidate for each image, in the references' order."""
        comparison = Comparison(self._references, self._encode(candidates), np.arange(len(self._references)))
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


def evaluate(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> Evaluation:
    """Score raw captions: `candidates[i]` against `references[i]`."""
    evaluator = Evaluator([list(map(tokenize, captions)) for captions in references])
    return evaluator.evaluate(list(map(tokenize, candidates)))
