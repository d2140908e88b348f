"""Descriptive statistics and the normality test. All data is synthetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gengdi.soil.exploration import describe, lilliefors_p


def test_statistics_match_scipys():
    values = np.random.default_rng(0).gamma(3, size=80)
    actual = describe(values)
    distance = stats.kstest(stats.zscore(values, ddof=1), "norm").statistic
    assert_allclose(
        [actual.skewness, actual.kurtosis, actual.variation, actual.normality_distance],
        [
            stats.skew(values, bias=False),
            stats.kurtosis(values, bias=False),
            stats.variation(values, ddof=1),
            distance,
        ],
    )


@pytest.mark.parametrize("count", [20, 300])
def test_the_normality_test_rejects_one_normal_sample_in_twenty(count):
    samples = np.random.default_rng(0).normal(size=(3000, count))
    rejected = [lilliefors_p(describe(row).normality_distance, count) < 0.05 for row in samples]
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.015)
