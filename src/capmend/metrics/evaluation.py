"""All the n-gram scores of one caption for each image."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from capmend.metrics.bleu import BLEU_KEYS, bleu, bleu_statistics
from capmend.metrics.cider import CiderD, Frequencies
from capmend.metrics.ngrams import Comparison, Floats, References, Text, ranges, sizes_of
from capmend.metrics.rouge import rouge_l
from capmend.text.token_rules import JOINER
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


class WordIds(dict[str, int]):
    """Gives each new word the next id."""

    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]

    def text(self, captions: Sequence[Words]) -> Text:
        lengths = sizes_of(captions)
        ids = map(self.__getitem__, chain.from_iterable(captions))
        return Text(np.fromiter(ids, np.int64, int(lengths.sum())), lengths)

    def without_joiners(self, text: Text) -> Text:
        """Split tokens such as "1 1/2", which in coco-caption are one word to ROUGE-L but two to the rest."""
        if JOINER not in "".join(self):
            return text
        pieces = self.text([word.split(JOINER) for word in self])
        token, found = ranges(pieces.starts[text.tokens], pieces.lengths[text.tokens])
        return Text(pieces.tokens[found], np.bincount(text.caption[token], minlength=len(text.lengths)))


class Evaluator:
    """Tokenized references, prepared once. CIDEr's frequencies come from them unless `corpus` is given."""

    def __init__(
        self, references: Sequence[Sequence[Words]], corpus: Sequence[Sequence[Words]] | None = None
    ) -> None:
        self._ids = WordIds()
        self._text, self._references = self._prepare(references)
        self._cider = CiderD(self._references, Frequencies(self._prepare(corpus)[1]) if corpus else None)

    def _prepare(self, images: Sequence[Sequence[Words]]) -> tuple[Text, References]:
        text = self._ids.text(list(chain.from_iterable(images)))
        return text, References(self._ids.without_joiners(text), sizes_of(images))

    def evaluate(self, candidates: Sequence[Words]) -> Evaluation:
        """Score one tokenized candidate for each image, in the references' order."""
        text, images = self._ids.text(candidates), np.arange(len(self._references))
        comparison = Comparison(self._references, self._ids.without_joiners(text), images)
        statistics = bleu_statistics(comparison)
        means = {
            "ROUGE_L": rouge_l(text, self._text, self._references.sizes, images),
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
