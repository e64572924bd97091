"""pycocoevalcap's classes, so that a training script can switch by changing its imports.

`gts` maps an image id to its references, and `res` maps it to a list of one caption. As in pycocoevalcap, the
scorers take text that is already tokenized, and split it at spaces.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from capmend.errors import CapmendError
from capmend.metrics.bleu import bleu, bleu_statistics
from capmend.metrics.cider import CiderD, Frequencies
from capmend.metrics.evaluation import WordIds
from capmend.metrics.ngrams import ORDERS, Comparison, Floats, References
from capmend.metrics.rouge import rouge_l
from capmend.text.tokenizer import tokenize

__all__ = ["Bleu", "Cider", "PTBTokenizer", "Rouge"]

Captions = Mapping[Any, Sequence[str]]
#: Or `[{"image_id": id, "caption": [caption]}, ...]`, as self-critical training code passes it.
Results = Captions | Sequence[Mapping[str, Any]]


def _aligned(gts: Captions, res: Results) -> tuple[list[Sequence[str]], list[str], list[int]]:
    """The references of each image that has a result, the candidates, and each candidate's image."""
    if isinstance(res, Mapping):
        rank = {key: place for place, key in enumerate(gts)}
        results = sorted(res.items(), key=lambda result: rank.get(result[0], -1))
    else:
        results = [(result["image_id"], result["caption"]) for result in res]
    if not results:
        raise CapmendError("there are no results to score")
    places: dict[Hashable, int] = {}
    for key, captions in results:
        if key not in gts or not len(gts[key]):
            raise CapmendError(f"image {key!r} has a result but no references")
        if isinstance(captions, str) or isinstance(gts[key], str) or len(captions) != 1:
            raise CapmendError(f"image {key!r} needs a list of one caption, and a list of references")
        places.setdefault(key, len(places))
    return [gts[key] for key in places], [one for _, (one,) in results], [places[key] for key, _ in results]


def _prepared(references: Sequence[Sequence[str]], ids: WordIds) -> References:
    return ids.references([[one.split() for one in captions] for captions in references])


def _compared(gts: Captions, res: Results, ids: WordIds) -> Comparison:
    references, candidates, images = _aligned(gts, res)
    return Comparison(_prepared(references, ids), ids.text([one.split() for one in candidates]), images)


class PTBTokenizer:
    def tokenize(self, captions_for_image: Mapping[Any, Sequence[Mapping[str, Any]]]) -> dict[Any, list[str]]:
        return {
            key: [" ".join(tokenize(entry["caption"])) for entry in entries]
            for key, entries in captions_for_image.items()
        }


class Bleu:
    def __init__(self, n: int = ORDERS) -> None:
        if not 1 <= n <= ORDERS:
            raise CapmendError(f"BLEU's order must be from 1 to {ORDERS}, not {n}")
        self._n = n

    def compute_score(
        self, gts: Captions, res: Results, verbose: int = 0
    ) -> tuple[list[float], list[list[float]]]:
        """BLEU-1 to BLEU-n of the corpus, and of each image. Nothing is printed, whatever `verbose` is."""
        statistics = bleu_statistics(_compared(gts, res, WordIds()))
        return bleu(statistics.sum(axis=0))[: self._n].tolist(), bleu(statistics).T[: self._n].tolist()

    def method(self) -> str:
        return "Bleu"


class Rouge:
    def compute_score(self, gts: Captions, res: Results) -> tuple[float, Floats]:
        references, candidates, images = _aligned(gts, res)
        truth = [[one.split(" ") for one in references[image]] for image in images]
        scores = np.array(list(map(rouge_l, (one.split(" ") for one in candidates), truth)))
        return float(scores.mean()), scores

    def method(self) -> str:
        return "Rouge"


class Cider:
    """CIDEr-D. Frequencies come from each call's references, or once from `df`, shaped like `gts`."""

    def __init__(self, *, df: Captions | str = "corpus") -> None:
        self._ids = WordIds()
        self._frequencies = None
        if isinstance(df, Mapping):
            self._frequencies = Frequencies(_prepared(list(df.values()), self._ids))
        elif df != "corpus":
            raise CapmendError(
                f"df={df!r} names a pickle, which is never loaded: pass the training references"
            )

    def compute_score(self, gts: Captions, res: Results) -> tuple[float, Floats]:
        comparison = _compared(gts, res, self._ids)
        scores = CiderD(comparison.references, self._frequencies).score_comparison(comparison)
        return float(scores.mean()), scores

    def method(self) -> str:
        return "CIDEr"
