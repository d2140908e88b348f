"""How far a zone's loss and gain may lie from their expected values.

An amount is its expected value, times the region's error, times the zone's. Both have mean 1:
the first is lognormal, and the second gamma, as a small zone often sees no change at all. Their
spreads start from what the public maps show outside the benchmark's cases, and move towards the
project's own errors as far as its maps can measure those.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from gengdi.change.demand.history import projected_flows
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.legend import Legend
from gengdi.land.flows.permissions import Permissions
from gengdi.land.flows.projection import Projection

REGION_SPREAD = 0.52
REGION_CORRELATION = -0.6  # A period that takes more from a class tends to give less back.
PRIOR_PERIODS = 3
ZONE_VARIANCE = 0.1  # It is relative to the squared amount.
PATCH_CELLS = 30  # Change comes in patches, so a small amount varies more.
MIN_CELLS = 2
MAX_ROUNDS = 30
PRIOR_ZONES = 20
MAX_BACKTEST_WEIGHT = 0.5  # However many zones it has, a backtest is of one period.

Given = Literal["nothing", "region", "zones"]
"""Whose net change a user's demand table fixes."""


def accounts_of(legend: Legend) -> dict[str, Mask]:
    """The sets of classes whose loss and gain are forecast: cropland, or else each class."""
    if "cropland" in legend.roles:
        return {"cropland": legend.having("cropland")[: len(legend)]}
    return dict(zip(legend.labels, np.eye(len(legend), dtype=bool), strict=True))


def loss_and_gain(flows: NDArray[np.number], inside: Mask) -> Floats:
    """Of a set of classes. The last two axes of `flows` are the source and the target."""
    out = np.outer(inside, ~inside)
    return np.array([(flows * way).sum(axis=(-2, -1)) for way in (out, out.T)], float)


def convertible(cells: NDArray[np.number], permissions: Permissions, inside: Mask) -> Floats:
    """Per zone, the most that a set of classes can lose, and gain. `cells` is by zone and group."""
    sides = inside, ~inside
    able = (
        side[permissions.source] & permissions.permitted[:, ~side].any(axis=1) for side in sides
    )
    return np.array([cells @ groups for groups in able], float)


def _relative_variance(expected: Floats) -> Floats:
    return ZONE_VARIANCE + PATCH_CELLS / np.maximum(expected, 1e-3)


@dataclass(frozen=True)
class Errors:
    region_spread: tuple[float, float] = (REGION_SPREAD, REGION_SPREAD)
    """The standard deviations of ln(observed / expected), for the loss and the gain."""
    zone_scale: float = 1
    """A factor on the zones' usual variance."""
    given: Given = "nothing"

    def with_past(self, projection: Projection, method: str, year: int, inside: Mask) -> "Errors":
        """Projects each earlier span from the maps before it."""
        land, squares, count = projection.land, PRIOR_PERIODS * np.square(self.region_spread), 0.0
        for start, end in projection.spans(year):
            if not (earlier := projection.until(start)).is_possible:
                continue
            expected, observed = (
                loss_and_gain(flows, inside) + PATCH_CELLS
                for flows in (
                    projected_flows(earlier, method, end),
                    projection.observed((start, end)),
                )
            )
            # Spans that overlap share their error.
            weight = (end - land.years[land.years.index(end) - 1]) / (end - start)
            squares, count = squares + weight * np.log(observed / expected) ** 2, count + weight
        loss, gain = np.sqrt(squares / (PRIOR_PERIODS + count)).tolist()
        return replace(self, region_spread=(loss, gain))

    def with_backtest(self, expected: Floats, observed: Floats) -> "Errors":
        """Both have the loss and the gain of each zone. The region's error is taken out first."""
        totals = expected.sum(axis=1, keepdims=True)
        expected = expected * observed.sum(axis=1, keepdims=True) / np.maximum(totals, 1e-9)
        shape = 1 / _relative_variance(expected)
        mean_deviation = 2 * np.exp((shape - 1) * np.log(shape) - shape - gammaln(shape))
        usual = (expected * mean_deviation).sum()
        if not usual:
            return self
        ratio = np.clip(abs(observed - expected).sum() / usual, 0.25, 4) ** 2
        zones = expected.shape[1] - 1
        weight = MAX_BACKTEST_WEIGHT * zones / (zones + PRIOR_ZONES)
        return replace(self, zone_scale=float(ratio**weight))

    def draw(self, expected: Floats, most: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Whole cells by loss and gain, draw and zone. The arguments lack the middle axis."""
        expected, most = expected[:, None], np.maximum(most, expected)[:, None]
        totals = expected.sum(axis=2, keepdims=True)
        # A zone that is expected to lose nothing may still lose a little.
        if self.given != "zones":
            even = most[0] * totals[0] / max(most[0].sum(), 1)
            expected = np.array([np.maximum(expected[0], np.minimum(even, MIN_CELLS)), expected[1]])
        region = rng.standard_normal((2, count, 1))
        region[1] = REGION_CORRELATION * region[0] + (1 - REGION_CORRELATION**2) ** 0.5 * region[1]
        spread = np.reshape(self.region_spread, (2, 1, 1))
        region = np.exp(spread * region - spread**2 / 2)

        variance = self.zone_scale * _relative_variance(expected)
        zones = rng.gamma(1 / variance, variance, (2, count, expected.shape[2]))
        if self.given == "zones":
            exchange = expected.min(axis=0) * (region[0] * zones[0] - 1)
            return np.rint(expected + np.minimum(exchange, (most - expected).min(axis=0)))
        if self.given == "region":  # The table leaves open how much is lost and gained again.
            room = (most.sum(axis=2, keepdims=True) - totals).min()
            totals = totals + np.minimum(totals.min() * (region[0] - 1), room)
        else:
            totals = totals * region
        return _whole(_shared_out(totals, np.maximum(zones, 1e-12) * expected, most), rng)


def _shared_out(totals: Floats, weights: Floats, most: Floats) -> Floats:
    """In proportion to the weights. What a zone has no room for goes to the others."""
    is_full = np.zeros(weights.shape, bool)
    for _ in range(MAX_ROUNDS):
        left = np.maximum(totals - (most * is_full).sum(axis=2, keepdims=True), 0)
        scale = left / np.maximum((weights * ~is_full).sum(axis=2, keepdims=True), 1e-100)
        amounts = np.where(is_full, most, weights * scale)
        if not (amounts > most).any():
            break
        is_full |= amounts > most
    return np.minimum(amounts, most)


def _whole(amounts: Floats, rng: np.random.Generator) -> Floats:
    """By systematic rounding, which keeps each zone's mean and the zones' sum."""
    edges = np.floor(amounts.cumsum(axis=2) + rng.random((*amounts.shape[:2], 1)))
    return np.diff(edges, axis=2, prepend=0)


def flow_factors(
    flows: Floats, errors: dict[str, Errors], legend: Legend, rng: np.random.Generator
) -> Floats:
    """One draw, as factors on flows by zone, source and target."""
    factors = np.ones(flows.shape)
    for name, inside in accounts_of(legend).items():
        expected = loss_and_gain(flows, inside)
        most = np.array([flows.sum(axis=-1) @ side for side in (inside, ~inside)])
        drawn = errors[name].draw(expected, most * (expected > 0), rng, 1)[:, 0]
        loss, gain = (drawn / np.maximum(expected, 1e-9))[:, :, None, None]
        out = np.outer(inside, ~inside)
        factors = np.where(out, loss, factors)
        if len(errors) == 1:  # Else a class's gain is the other classes' loss.
            factors = np.where(out.T, gain, factors)
    return factors
