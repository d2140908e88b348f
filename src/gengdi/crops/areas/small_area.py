"""Adjusted areas per zone, by small-area estimation.

A zone holds too few reference points to correct its count by them alone, so it borrows from the
region. For each zone and mapped class, the shares of the true classes are estimated in three steps.

1. The synthetic estimate is the region's error matrix, tilted towards the classes that are common
   on the zone's map.
2. That is the mean of a Dirichlet prior, which the zone's points update. The prior's weight is
   learned from how much the zones' points differ (empirical Bayes), for each pair of classes:
   errors along field edges occur everywhere, and whole fields go wrong in some zones only.
3. The result is raked, so that each zone keeps its area and each class has the region's estimate.

Arrays have the axes zone, mapped class and true class. The constants were chosen by repeated
sampling, on other maps than those of docs/accuracy.md.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, betaln, gammaln, softmax

from gengdi.core.arrays import Floats, Indices
from gengdi.crops.areas.estimation import AdjustedAreas, StratifiedSample, adjust

# Without the tilt, all zones are drawn towards the region's mix of classes.
TILT, MIN_TILT_SHARE = 0.6, 0.01
# The prior's weight, in points, is itself lognormal, as a small sample says little about it.
MEDIAN_PRIOR_POINTS, LOG_SD_OF_MAPS, LOG_SD_OF_PAIRS = 10, 0.6, 1.2
NORMAL_SCORES = np.linspace(-4, 4, 17)
# The model takes the errors of a zone's mapped classes to be independent, and they are not.
VARIANCE_INFLATION = 2
TAIL = 0.025
MAX_RAKING_STEPS, RAKING_TOLERANCE = 2000, 1e-10
TINY = 1e-12


def _shares(values: Floats, axis: int = -1) -> Floats:
    total = values.sum(axis, keepdims=True)
    return np.divide(values, total, out=np.zeros(values.shape), where=total > 0)


def _rake(shares: Floats, counted_ha: Floats, region_ha: Floats) -> Floats:
    """Iterative proportional fitting: scales each true class until it has its regional area."""
    rows, row_ha = shares.reshape(-1, len(region_ha)), counted_ha.ravel()
    factors = 1.0 * (region_ha > 0)
    for _ in range(MAX_RAKING_STEPS):
        fitted_ha = factors * (row_ha / np.maximum(rows @ factors, TINY**2) @ rows)
        if abs(fitted_ha - region_ha).max() <= RAKING_TOLERANCE * region_ha.sum():
            break
        factors *= region_ha / np.where(fitted_ha > 0, fitted_ha, 1)
        factors /= factors.max()
    return _shares(shares * factors)


def _effective_points(
    sample: StratifiedSample, zone_of: Indices, zones: int, classes: int
) -> Floats:
    """Plain counts if the strata are the mapped classes; else weighted, to Kish's sample size."""
    weights, mapped = sample.weights_ha, sample.mapped
    sums, squares = (np.bincount(mapped, weights**power)[mapped] for power in (1, 2))
    points = np.zeros((zones, classes, classes))
    np.add.at(points, (zone_of, mapped, sample.true), weights * sums / squares)
    return points


def _synthetic(points: Floats, counted_ha: Floats) -> Floats:
    # A mapped class without points is taken to be right, and raking needs every error possible.
    matrix = points.sum(0) + 1e-2 * np.eye(points.shape[1]) + 1e-4
    in_zone, in_region = (_shares(ha) + MIN_TILT_SHARE for ha in (counted_ha, counted_ha.sum(0)))
    return _shares(matrix * (in_zone / in_region)[:, None] ** TILT)


def _posterior_points(
    median: float, log_sd: float, log_likelihood: Callable[[float], Floats]
) -> Floats:
    """The geometric mean of a weight's posterior, given its lognormal prior."""
    candidates = median * np.exp(log_sd * NORMAL_SCORES)
    log_posterior = [
        log_likelihood(weight) - score**2 / 2
        for weight, score in zip(candidates, NORMAL_SCORES, strict=True)
    ]
    return np.exp(np.tensordot(np.log(candidates), softmax(log_posterior, axis=0), 1))


def _prior_points(points: Floats, prior: Floats) -> Floats:
    """The prior's weight by mapped and true class, drawn towards that of the whole map."""
    zone, mapped = np.nonzero(points.any(2))
    hits, expected = points[zone, mapped], prior[zone, mapped]
    totals = hits.sum(1, keepdims=True)

    def dirichlet_multinomial(weight: float) -> Floats:
        alpha = weight * expected + TINY
        rows = gammaln(weight) - gammaln(weight + totals)
        return rows.sum() + (gammaln(alpha + hits) - gammaln(alpha)).sum()

    def beta_binomial(weight: float) -> Floats:
        alpha, beta = weight * expected + TINY, weight * (1 - expected) + TINY
        sums = np.zeros(points.shape[1:])
        np.add.at(sums, mapped, betaln(alpha + hits, beta + (totals - hits)) - betaln(alpha, beta))
        return sums

    common = _posterior_points(MEDIAN_PRIOR_POINTS, LOG_SD_OF_MAPS, dirichlet_multinomial)
    return _posterior_points(float(common), LOG_SD_OF_PAIRS, beta_binomial)


def _jeffreys_margins(share: Floats, sample_size: Floats) -> tuple[Floats, Floats]:
    """How far the Jeffreys interval reaches below and above a share. It is skewed near 0 and 1."""
    hits, misses = share * sample_size, (1 - share) * sample_size
    lower = betaincinv(hits + TINY, misses + 0.5, TAIL)
    upper = betaincinv(hits + 0.5, misses + TINY, 1 - TAIL)
    return np.maximum(share - lower, 0), np.maximum(upper - share, 0)


def _with_intervals(
    shares: Floats, counted_ha: Floats, points: Floats, prior_points: Floats, region: AdjustedAreas
) -> AdjustedAreas:
    """A zone's error is its part of the region's, plus its departure from the other zones."""
    row_ha, zone_ha = counted_ha[..., None], counted_ha.sum(1, keepdims=True)
    area_ha = (row_ha * shares).sum(1)
    # As for the region, the interval allows for one point more than was seen, of any class.
    unseen = 1 / (points.sum((0, 2))[:, None] + 1)
    smoothed = (1 - unseen) * shares + unseen / shares.shape[2]
    unit_variance = smoothed * (1 - smoothed)
    # This is the part of a change in the region's area that raking passes to the zone.
    part = _shares((row_ha * unit_variance).sum(1), axis=0)
    sample_sizes = prior_points + points.sum(2, keepdims=True) + 1
    unraked = VARIANCE_INFLATION * (row_ha**2 * unit_variance / sample_sizes).sum(1)
    variance = (1 - part) ** 2 * unraked + part**2 * (unraked.sum(0) - unraked)

    expected_ha = (row_ha * smoothed).sum(1)
    binomial = expected_ha * (zone_ha - expected_ha)
    effective_size = binomial / np.maximum(variance, TINY * zone_ha**2)
    below, above = _jeffreys_margins(np.clip(area_ha / zone_ha, 0, 1), effective_size)
    scale_ha = zone_ha * (variance > 0)
    below = np.hypot(below * scale_ha, part * (region.adjusted_ha - region.lower_ha))
    above = np.hypot(above * scale_ha, part * (region.upper_ha - region.adjusted_ha))
    area_ha, lower, upper = np.clip([area_ha, area_ha - below, area_ha + above], 0, zone_ha)
    std_error = np.sqrt(variance + (part * region.std_error_ha) ** 2)
    return AdjustedAreas(area_ha, std_error, lower, upper)


def adjust_zones(counted_ha: Floats, sample: StratifiedSample, zone_of: Indices) -> AdjustedAreas:
    """Areas with 95% confidence intervals: a row per zone and a column per class, as counted.

    The zones make up the whole sampled area, and `zone_of` gives each point's.
    """
    estimates = np.zeros((len(AdjustedAreas._fields), *counted_ha.shape))
    mapped = counted_ha.any(1)
    points = _effective_points(sample, zone_of, *counted_ha.shape)[mapped]
    counted_ha = counted_ha[mapped]
    region = adjust(counted_ha.sum(0), sample)
    # The region's areas exceed the map's where a negative estimate was raised to zero.
    region_ha = _shares(region.adjusted_ha) * counted_ha.sum()
    prior = _rake(_synthetic(points, counted_ha), counted_ha, region_ha)
    prior_points = _prior_points(points, prior)
    updated = (points + prior_points * prior) / (points.sum(2, keepdims=True) + prior_points)
    shares = _rake(_shares(updated), counted_ha, region_ha)
    estimates[:, mapped] = _with_intervals(shares, counted_ha, points, prior_points, region)
    return AdjustedAreas(*estimates)
