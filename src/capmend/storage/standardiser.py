"""From features and word lists to the padded batch that a decoder reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from capmend.models.context import Context, padded
from capmend.support.arrays import load_arrays, save_arrays
from capmend.vision.features import Features

LEAST_DEVIATION = 0.1  # of the mean over channels, so that a nearly dead one does not blow up; set by hand


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Each channel's mean and deviation in training. Row 0 is for pooled vectors, row 1 for regions."""

    mean: np.ndarray  # (2, dim)
    deviation: np.ndarray  # (2, dim)

    @classmethod
    def fit(cls, images: Iterable[Features], spread: float = 1.0) -> "Standardiser":
        """`spread` is the deviation that each channel is given."""
        count, first, second = 0, np.zeros(1), np.zeros(1)
        for image in images:
            count += 1
            first = first + np.stack([image.pooled, image.regions.mean(0)])
            second = second + np.stack([image.pooled**2, (image.regions**2).mean(0)])
        mean = first / count
        deviation = np.sqrt(np.maximum(second / count - mean**2, 0))
        floor = LEAST_DEVIATION * deviation.mean(1, keepdims=True) + 1e-6
        return cls(mean.astype(np.float32), (np.maximum(deviation, floor) / spread).astype(np.float32))

    @classmethod
    def identity(cls, dim: int) -> "Standardiser":
        return cls(np.zeros((2, dim), np.float32), np.ones((2, dim), np.float32))

    def save(self, path: Path) -> None:
        save_arrays(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> "Standardiser":
        return cls(**load_arrays(path)[0])

    def context(
        self,
        images: Sequence[Features],
        device: torch.device | str = "cpu",
        *,
        recalled: np.ndarray | None = None,
        evidence: np.ndarray | None = None,
        drafts: Sequence[Sequence[int]] | None = None,
        word_scores: np.ndarray | None = None,
    ) -> Context:
        counts = np.array([len(image.regions) for image in images])
        regions = np.zeros((len(images), max(counts.max(), 1), self.mean.shape[1]), np.float32)
        for row, image in zip(regions, images, strict=True):
            row[: len(image.regions)] = (image.regions - self.mean[1]) / self.deviation[1]
        pooled = (np.stack([image.pooled for image in images]) - self.mean[0]) / self.deviation[0]
        return Context(
            pooled=torch.from_numpy(pooled).to(device),
            regions=torch.from_numpy(regions).to(device),
            region_mask=torch.from_numpy(np.arange(regions.shape[1]) < counts[:, None]).to(device),
            recalled=None if recalled is None else torch.from_numpy(recalled).to(device, torch.long),
            evidence=None if evidence is None else torch.from_numpy(evidence).to(device, torch.float32),
            draft=None if drafts is None else padded(drafts).to(device),
            word_scores=None if word_scores is None else torch.from_numpy(word_scores).to(device),
        )
