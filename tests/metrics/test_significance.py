import random

import numpy as np
import pytest
from scipy import stats

from benchmarks.scores import evaluate
from capmend.metrics.significance import Difference, compare, compare_means, interval, resample


def test_means_agree_with_the_paired_t_test():
    chance = np.random.default_rng(0)
    baseline = chance.normal(0, 10, 400)
    system = baseline + chance.normal(0.1, 1, 400)
    ours, theirs = compare_means(system, baseline, resamples=5000), stats.ttest_rel(system, baseline)
    assert ours.difference == pytest.approx((system - baseline).mean())
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval(), abs=0.01)
    assert ours.p == pytest.approx(theirs.pvalue, abs=0.02)


def test_equal_systems_are_called_different_one_time_in_twenty():
    chance = np.random.default_rng(0)
    tests = [compare_means(*chance.normal(size=(2, 100)), resamples=200) for _ in range(300)]
    assert 0.02 < np.mean([test.p < 0.05 for test in tests]) < 0.09


def test_unpaired_input_is_refused():
    with pytest.raises(ValueError, match="equal rows"):
        compare_means([1, 2], [1])


@pytest.fixture(scope="module")
def captions():
    chance = random.Random(0)
    references = [[" ".join(chance.choices("abcdefgh", k=9)) for _ in range(2)] for _ in range(60)]
    return [image[0][: chance.randint(8, 17)] for image in references], references


def test_resampled_bleu_is_corpus_bleu_of_the_resample(captions):
    candidates, references = captions
    drawn = np.random.default_rng(3).integers(60, size=60)
    expected = evaluate([candidates[i] for i in drawn], [references[i] for i in drawn]).corpus
    samples = resample(evaluate(candidates, references), resamples=1, seed=3)
    for key in ("Bleu_1", "Bleu_4", "ROUGE_L"):
        assert samples[key][0] == pytest.approx(expected[key])


def test_evaluations(captions):
    candidates, references = captions
    good, poor = evaluate(candidates, references), evaluate([one[:5] for one in candidates], references)
    assert compare(good, good)["CIDEr"] == Difference(0, 0, 0, 1)
    for key, test in compare(good, poor).items():
        assert 0 < test.low < test.difference < test.high and test.p < 0.01
        low, high = interval(resample(good)[key])
        assert low < good.corpus[key] < high
    assert compare(good, poor) == compare(good, poor)
