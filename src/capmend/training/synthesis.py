"""Features for captions that have no image, so that a captioner can learn from them.

This is back-translation (Sennrich et al. 2016), with ridge regression from words to features as the reverse
model. A prediction alone is far smoother than any image. So the captions get the features of a training image
with similar ones, moved by what the regression makes of the difference in words.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from capmend.recall.lexicon import Lexicon
from capmend.training.split import Captions, TrainingSplit
from capmend.vision.features import Features

# These two predict the pooled vectors of Flickr8k's dev photos best, with 40% of their variance.
PENALTY = 2.0
SHARED = 3.0  # how far words that the lexicon finds alike are expected to have like weights
DONORS = 8  # the most similar training images, of which one is drawn; set by hand
CHUNK = 1024  # images


class FeatureSynthesiser:
    def __init__(self, train: TrainingSplit) -> None:
        self.examples, self.words = train.examples, len(train.vocabulary)
        chunks = [train.references[start : start + CHUNK] for start in range(0, len(train), CHUNK)]
        targets = torch.from_numpy(np.stack([_summary(image) for image in self.examples.stream()]))
        targets -= targets.mean(0)
        self.mean = torch.stack([self._bags(chunk).sum(0) for chunk in chunks]).sum(0) / len(train)

        gram = PENALTY * _prior_precision(train.recaller.lexicon, self.words)
        moments = torch.zeros(self.words, targets.shape[1])
        for chunk, wanted in zip(chunks, targets.split(CHUNK), strict=True):
            bags = self._bags(chunk) - self.mean
            gram.addmm_(bags.T, bags)
            moments.addmm_(bags.T, wanted)
        factor = torch.linalg.cholesky(gram)
        self.weights = torch.cholesky_solve(moments, factor)

        # What each training image would be predicted to be, had it been left out of the fit.
        for chunk, wanted in zip(chunks, targets.split(CHUNK), strict=True):
            bags = self._bags(chunk) - self.mean
            leverage = torch.linalg.solve_triangular(factor, bags.T, upper=False).square().sum(0)[:, None]
            wanted -= (wanted - bags @ self.weights) / (1 - leverage)
        self.predicted = targets
        self.directions = normalize(targets.chunk(2, 1)[0])

    def __call__(self, groups: Sequence[Captions], rng: np.random.Generator) -> list[Features]:
        """For each group of one image's captions. Features keep their donor's key, so it is not recalled."""
        predicted = (self._bags(groups) - self.mean) @ self.weights
        similarity = predicted.chunk(2, 1)[0] @ self.directions.T
        nearest = similarity.topk(min(DONORS, len(self.examples))).indices.numpy()
        donors = nearest[np.arange(len(groups)), rng.integers(nearest.shape[1], size=len(groups))].tolist()
        shifts = (predicted - self.predicted[donors]).view(len(groups), 2, -1).numpy()
        return [
            Features(donor.key, donor.pooled + pooled, donor.regions + regions)
            for donor, (pooled, regions) in zip(self.examples.stream(donors), shifts, strict=True)
        ]

    def _bags(self, groups: Sequence[Captions]) -> Tensor:
        """The root of the number of captions that use each word, at unit length."""
        counts = np.zeros((len(groups), self.words), np.float32)
        for row, captions in zip(counts, groups, strict=True):
            for ids in captions:
                row[list(ids)] += 1
        return normalize(torch.from_numpy(counts).sqrt())


def _summary(image: Features) -> np.ndarray:
    return np.concatenate([image.pooled, image.regions.mean(0)])


def _prior_precision(lexicon: Lexicon | None, words: int) -> Tensor:
    """The inverse of the weights' covariance between words, by which a rare word borrows from its like."""
    if not lexicon:
        return torch.eye(words)
    meanings = torch.zeros(words, len(lexicon.mean))
    meanings[torch.tensor(lexicon.ids).long()] = normalize(torch.tensor(lexicon.vectors.codes).float())
    return torch.linalg.inv(torch.eye(words) + SHARED * meanings @ meanings.T)
