"""The predictive distribution, and the grades' probabilities. All data is synthetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gengdi.soil import OrdinaryKriging
from gengdi.soil.distribution import ErrorDistribution
from gengdi.soil.maps.grades import Grades


def test_even_errors_by_hand():
    """These 99 errors are the percentiles of a uniform distribution from -1 to 1."""
    errors = ErrorDistribution.of(np.linspace(-0.98, 0.98, 99))
    probabilities = errors.grade_probabilities((10, 20), np.array([12.0, 40]), np.array([10.0, 10]))
    assert_allclose(probabilities.T, [[0.1, 0.5, 0.4], [1, 0, 0]], atol=1e-12)


@pytest.mark.parametrize("count", [12, 300])
def test_a_twentieth_lies_beyond_each_end_of_the_interval(count):
    errors = ErrorDistribution.of(np.random.default_rng(0).lognormal(size=count) - 1.6)
    mean, std = np.array([30.0]), np.array([4.0])
    probabilities = errors.grade_probabilities(np.ravel(errors.interval(mean, std)), mean, std)
    assert_allclose(probabilities.ravel(), [0.05, 0.9, 0.05])


def test_a_known_value_has_its_grade_and_a_missing_one_has_none():
    values = np.float32([20, 20.5, 10, np.nan])
    probabilities = ErrorDistribution.normal().grade_probabilities((10, 20), values, 0 * values)
    assert probabilities.T[:3].tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert np.isnan(probabilities[:, 3]).all()


def test_nothing_lies_below_the_floor():
    errors = ErrorDistribution.of(np.linspace(-0.98, 0.98, 99), floor=0)
    probabilities = errors.grade_probabilities((-1, 5), np.array([1.0]), np.array([10.0]))
    assert_allclose(probabilities.ravel(), [0.3, 0.7, 0])


def test_the_distribution_keeps_the_extreme_grades_that_the_mean_erases():
    """The errors do not grow with the value here, just as kriging assumes."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 1000, (2, 5400))
    values = 25 + 4 * np.sin(x / 150) + rng.normal(0, 6, len(x))
    X, grades = np.column_stack([x, y]), Grades((15, 25, 35))
    kriging = OrdinaryKriging().fit(X[:400], values[:400])
    mean, std = kriging.predict(X[400:], return_std=True)
    true = np.bincount(grades.of(values[400:]))[1:] / len(mean)
    shares = kriging.errors_.grade_probabilities(grades.thresholds, mean, std).mean(1)
    assert_allclose(shares, true, atol=0.04)
    assert min(true[[0, 3]]) > 0.04 and min(shares[[0, 3]]) > 0.04
    assert np.isin(grades.of(mean), [1, 4]).mean() < 0.005
