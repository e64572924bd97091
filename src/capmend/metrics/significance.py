"""Bootstrap intervals and paired tests. Images are resampled, while CIDEr's frequencies stay fixed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capmend.metrics.bleu import BLEU_KEYS, bleu
from capmend.metrics.evaluation import Evaluation
from capmend.metrics.ngrams import Floats

RESAMPLES = 1000
SEED = 0
_ROUNDING = 1e-12  # so that a tie counts as one, whatever the order of summing


@dataclass(frozen=True)
class Difference:
    """A system minus its baseline, with a 95% interval and the two-sided p of there being no difference."""

    difference: float
    low: float
    high: float
    p: float


def _resampled_sums(table: Floats, resamples: int, seed: int) -> Floats:
    """(items, columns) to (resamples, columns). Draws depend only on the seed and the number of items."""
    random = np.random.default_rng(seed)
    draws = (random.integers(len(table), size=len(table)) for _ in range(resamples))
    return np.array([np.bincount(items, minlength=len(table)) @ table for items in draws])


def resample(evaluation: Evaluation, resamples: int = RESAMPLES, seed: int = SEED) -> dict[str, Floats]:
    """Each score on every resample, but for METEOR, whose corpus score only its jar can form."""
    means = [key for key in evaluation.per_image if key not in (*BLEU_KEYS, "METEOR")]
    table = np.column_stack([*(evaluation.per_image[key] for key in means), evaluation.bleu_statistics])
    totals, statistics = np.split(_resampled_sums(table, resamples, seed), [len(means)], axis=1)
    return dict(zip([*BLEU_KEYS, *means], [*bleu(statistics).T, *(totals.T / len(table))], strict=True))


def interval(samples: Floats) -> tuple[float, float]:
    """The middle 95% of a score's resamples."""
    low, high = np.percentile(samples, [2.5, 97.5]).tolist()
    return low, high


def difference(observed: float, samples: Floats) -> Difference:
    """Test an observed difference, given the same difference on every resample."""
    as_extreme = np.count_nonzero(np.abs(samples - observed) >= abs(observed) - _ROUNDING)
    return Difference(observed, *interval(samples), p=(int(as_extreme) + 1) / (len(samples) + 1))


def compare(
    system: Evaluation, baseline: Evaluation, resamples: int = RESAMPLES, seed: int = SEED
) -> dict[str, Difference]:
    """A paired bootstrap of `system - baseline` for each score. Both have the same images, in one order."""
    ours, theirs = resample(system, resamples, seed), resample(baseline, resamples, seed)
    return {
        key: difference(system.corpus[key] - baseline.corpus[key], ours[key] - theirs[key])
        for key in ours
        if key in theirs
    }


def compare_means(
    system: ArrayLike, baseline: ArrayLike, resamples: int = RESAMPLES, seed: int = SEED
) -> Difference:
    """A paired bootstrap of `mean(system) - mean(baseline)`, given one number for each item in both.

    Given one such row for each training seed, it resamples seeds and items together (Sellam et al. 2022).
    """
    ours, theirs = np.asarray(system, dtype=np.float64), np.asarray(baseline, dtype=np.float64)
    if ours.shape != theirs.shape or ours.ndim not in (1, 2) or not ours.size:
        raise ValueError(
            f"a paired test needs two equal rows of numbers, not {ours.shape} and {theirs.shape}"
        )
    gaps = np.atleast_2d(ours - theirs)
    runs, items = gaps.shape
    means = _resampled_sums(gaps.T, resamples, seed) / items
    drawn = np.random.default_rng(seed + 1).integers(runs, size=(resamples, runs))
    return difference(float(gaps.mean()), np.take_along_axis(means, drawn, axis=1).mean(axis=1))
