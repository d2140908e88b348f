"""Adjusted areas per zone. All maps are synthetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gengdi.crops.areas.estimation import StratifiedSample, adjust, allocate_sample
from gengdi.crops.areas.small_area import adjust_zones


def sample_of(points, counted_ha):
    """`points` are counts by zone, mapped class and true class. The mapped classes are strata."""
    points = np.asarray(points)
    zone_of, mapped, true = np.repeat(np.nonzero(points), points[points > 0], axis=1)
    return StratifiedSample(mapped, counted_ha.sum(0)[mapped], true, mapped), zone_of


def estimate(points, counted_ha):
    counted_ha = np.asarray(counted_ha, float)
    return adjust_zones(counted_ha, *sample_of(points, counted_ha))


def test_a_single_zone_is_the_region():
    counted_ha = np.array([[600.0, 300, 100]])
    sample, zone_of = sample_of([[[40, 8, 2], [3, 27, 0], [5, 0, 15]]], counted_ha)
    areas = np.array(adjust_zones(counted_ha, sample, zone_of))[:, 0]
    assert_allclose(areas[0], [535, 366, 99])
    assert_allclose(areas, adjust(counted_ha[0], sample), rtol=1e-6)


def test_a_zone_without_points_takes_the_regions_error_matrix():
    areas = estimate([[[40, 10], [5, 45]], [[0, 0], [0, 0]]], [[600, 400], [60, 40]])
    # Of 60 ha a fifth is wrong, and of 40 ha a tenth.
    assert_allclose(areas.adjusted_ha, [[520, 480], [52, 48]], rtol=1e-4)
    widths = (areas.upper_ha - areas.lower_ha) / areas.adjusted_ha
    assert (widths[1] > widths[0]).all()


def test_a_sample_without_errors_leaves_the_counts_but_no_certainty():
    counted_ha = np.array([[900, 100], [0, 500], [0, 0]])
    areas = estimate([[[50, 0], [0, 8]], [[0, 0], [0, 42]], [[0, 0], [0, 0]]], counted_ha)
    assert_allclose(areas.adjusted_ha, counted_ha, atol=0.01)
    assert areas.upper_ha[1, 0] > 10
    assert not np.array(areas)[:, 2].any()


@pytest.mark.parametrize(("scale", "low", "high"), [(1, 130, 160), (1000, 179.5, 180)])
def test_a_zones_points_count_for_more_the_more_there_are(scale, low, high):
    """The west's points alone give 180 ha of the first class, and the region's give 130."""
    points = np.array([[[5, 0], [4, 1]], [[4, 1], [0, 5]]]) * scale
    assert low < estimate(points, [[100, 100], [100, 100]]).adjusted_ha[0, 0] < high


@pytest.mark.parametrize("seed", range(40))
def test_zones_add_up_and_keep_their_areas_with_sparse_classes(seed):
    rng = np.random.default_rng(seed)
    zones, classes = rng.integers(1, 9), rng.integers(1, 6)
    counted_ha = rng.lognormal(0, 3, (zones, classes)) * (rng.random((zones, classes)) < 0.6)
    counted_ha[0, 0] += 1
    points = np.zeros((zones, classes, classes), int)
    for mapped in np.flatnonzero(counted_ha.sum(0)):
        probabilities = np.outer(counted_ha[:, mapped], rng.dirichlet([0.3] * classes))
        points[:, mapped] = rng.multinomial(5, probabilities.ravel() / probabilities.sum()).reshape(
            zones, -1
        )
    sample, zone_of = sample_of(points, counted_ha)
    area, std, lower, upper = adjust_zones(counted_ha, sample, zone_of)
    region = adjust(counted_ha.sum(0), sample).adjusted_ha
    assert_allclose(area.sum(0), region, atol=1e-5 * counted_ha.sum())
    assert_allclose(area.sum(1), counted_ha.sum(1))
    assert ((lower >= 0) & (lower <= area) & (area <= upper) & (std >= 0)).all()
    assert (upper <= counted_ha.sum(1, keepdims=True)).all()


@pytest.mark.parametrize("later_map", [False, True])
def test_with_thirty_points_a_zone_it_beats_the_count_and_covers(later_map):
    rng, zones = np.random.default_rng(0), 12
    zone_of = np.repeat(np.arange(zones), 3000)
    true = np.concatenate([rng.choice(3, 3000, p=rng.dirichlet([4, 2, 1])) for _ in range(zones)])
    right = rng.uniform(0.7, 0.95, zones)[zone_of]
    strata, later = (
        np.where(rng.random(len(true)) < right, true, rng.choice(3, len(true), p=[0.2, 0.6, 0.2]))
        for _ in range(2)
    )
    mapped, strata_ha = later if later_map else strata, np.bincount(strata) * 1.0
    expected, counted = (np.bincount(3 * zone_of + k).reshape(-1, 3) * 1.0 for k in (true, mapped))
    pools, sizes = (
        [np.flatnonzero(strata == k) for k in range(3)],
        allocate_sample(strata_ha, 30 * zones),
    )
    errors, covered = [], []
    for _ in range(100):
        drawn = np.concatenate([rng.choice(*draw) for draw in zip(pools, sizes, strict=True)])
        sample = StratifiedSample(
            strata[drawn], strata_ha[strata[drawn]], true[drawn], mapped[drawn]
        )
        areas = adjust_zones(counted, sample, zone_of[drawn])
        direct = [adjust(counted[k], sample, zone_of[drawn] == k).adjusted_ha for k in range(zones)]
        errors.append([abs(area - expected).sum() for area in (areas.adjusted_ha, counted, direct)])
        covered.append((areas.lower_ha <= expected) & (expected <= areas.upper_ha))
    small_area, *others = np.mean(errors, 0)
    assert small_area < 0.8 * min(others)
    assert np.mean(covered, (0, 1)).min() > 0.93
