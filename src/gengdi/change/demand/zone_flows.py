"""Each zone's part of the region's flows: the sum of its calibrated probabilities.

The best-ranked cells of a region lie in a few zones, so an automaton that is free to take them
piles the change up there. With these amounts as its quotas, the map agrees with the table.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.cars_kernel import draw_cells
from gengdi.change.demand.expected_kernel import sum_probabilities
from gengdi.change.suitability.scoring import CHANCES, Costs
from gengdi.core.arrays import Floats
from gengdi.geo.tally import crosstab
from gengdi.land.flows.fitting import nearest_whole
from gengdi.land.flows.permissions import Permissions
from gengdi.land.maps import ClassMap
from gengdi.runtime.rng import Purpose, make_key
from gengdi.runtime.tiles import Tile, map_tiles

SAMPLE_VALUES = 1_000_000  # Cells x classes, on which the probabilities are calibrated.
CALIBRATION_ROUNDS = 30
FITTING_ROUNDS = 300
STRIP_ROWS = 256  # It is fixed, so that the sums are rounded alike whatever the tiles.


def _calibrated_odds(costs: Costs, permissions: Permissions, flows: Floats) -> Floats:
    """Per group and class, the factor with which the probabilities add up to the flows."""
    classes, stock = permissions.classes, permissions.by_source(permissions.cells)
    chances = np.minimum(SAMPLE_VALUES / classes**2 / np.maximum(stock, 1), 1)[permissions.source]
    cells = np.flatnonzero(draw_cells(permissions.group, chances, make_key(0, Purpose.CALIBRATION)))
    sample, groups = costs.reshape(-1, classes)[cells], permissions.group.take(cells)
    odds = np.ones((classes, classes))
    for _ in range(CALIBRATION_ROUNDS):
        per_group = odds[permissions.source] * permissions.permitted
        sums = sum_probabilities(sample, groups, per_group, CHANCES) / chances[:, None]
        sums = permissions.by_source(sums)
        odds *= np.divide(flows + 1e-3, sums, out=np.ones_like(sums), where=sums > 0)
        odds /= odds.max(axis=1, keepdims=True)
    return odds[permissions.source] * permissions.permitted


@dataclass(frozen=True)
class Amounts:
    permissions: Permissions
    """Its groups are split by zone."""
    zone: NDArray[np.intp]
    """Per group. The land outside all zones counts as one more."""
    zones: int
    expected: Floats
    """Per group and class, the cells that are expected to have that class."""

    @classmethod
    def of(
        cls,
        costs: Costs,
        permissions: Permissions,
        flows: Floats,
        zone_index: NDArray[np.uint16],
        zones: int,
    ) -> "Amounts":
        odds = _calibrated_odds(costs, permissions, flows)
        split, zone, parent = permissions.split(zone_index, zones)
        odds = odds[parent]

        def add(strip: Tile) -> Floats:
            rows = costs[strip.window].reshape(-1, permissions.classes)
            return sum_probabilities(rows, split.group[strip.window].ravel(), odds, CHANCES)

        expected = np.zeros(odds.shape)
        shape = costs.shape[:2]
        for sums in map_tiles(add, shape, tile_shape=(STRIP_ROWS, shape[1])):
            expected += sums
        return cls(split, zone, zones, expected).fitted_to(flows)

    def per_zone(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """By zone, source and target."""
        classes = self.permissions.classes
        table = np.zeros((self.zones + 1, classes, classes), per_group.dtype)
        np.add.at(table, (self.zone, self.permissions.source), per_group)
        return table

    @property
    def by_zone(self) -> Floats:
        return self.per_zone(self.expected)

    def times(self, factors: Floats) -> "Amounts":
        """With factors by zone, source and target. The cells that stay make up the difference."""
        permissions = self.permissions
        stays = permissions.source[:, None] == np.arange(permissions.classes)
        moved = self.expected * factors[self.zone, permissions.source] * ~stays
        moved *= np.minimum(permissions.cells / np.maximum(moved.sum(axis=1), 1e-12), 1)[:, None]
        staying = np.maximum(permissions.cells - moved.sum(axis=1), 0)
        return replace(self, expected=moved + stays * staying[:, None])

    def fitted_to(self, flows: Floats) -> "Amounts":
        """By iterative proportional fitting, so that a closed zone passes its share on."""
        permissions = self.permissions
        cells = permissions.cells[:, None]
        expected = self.expected + 1e-9 * cells * permissions.permitted
        for _ in range(FITTING_ROUNDS):
            sums = permissions.by_source(expected)
            expected *= (flows / np.maximum(sums, 1e-100))[permissions.source]
            expected *= cells / np.maximum(expected.sum(axis=1, keepdims=True), 1e-100)
            if abs(sums - flows).max() < 0.01:
                break
        return replace(self, expected=expected)

    def continuing(self, earlier: ClassMap, flows: Floats) -> "Amounts":
        """Fitted to the flows, without undoing more of an earlier year than they call for."""
        permissions = self.permissions
        placed = crosstab([permissions.group, earlier], self.expected.shape) * permissions.moves
        room = np.minimum(flows / np.maximum(permissions.by_source(placed), 1), 1)
        placed = (placed * room[permissions.source]).astype(np.int64)
        left = replace(permissions, cells=permissions.cells - placed.sum(axis=1))
        rest = replace(self, permissions=left, expected=np.maximum(self.expected - placed, 0))
        rest = rest.fitted_to(flows - permissions.by_source(placed))
        return replace(self, expected=placed + rest.expected)

    def quotas(self, flows: NDArray[np.int64] | None = None) -> NDArray[np.int64]:
        """Whole cells per group and class. They add up to exactly `flows`, if those are given."""
        permissions, quotas = self.permissions, np.zeros(self.expected.shape, np.int64)
        totals = np.rint(permissions.by_source(self.expected)) if flows is None else flows
        for source in np.unique(permissions.source):
            rows = permissions.source == source
            wish, cells = self.expected[rows], permissions.cells[rows]
            permitted = permissions.permitted[rows]
            whole = _rounded(wish, cells, permitted, source, totals[source])
            if flows is not None and (whole.sum(axis=0) != flows[source]).any():
                whole = nearest_whole(wish, np.arange(len(wish)), cells, permitted, flows[source])
            quotas[rows] = whole
        return quotas


def _rounded(
    wish: Floats,
    cells: NDArray[np.int64],
    permitted: NDArray[np.bool_],
    source: int,
    totals: NDArray[np.number],
) -> NDArray[np.int64]:
    """By largest remainder. It misses a total only where the groups have no room left."""
    whole = np.floor(wish).astype(np.int64)
    whole[:, source] = 0
    spare = cells - whole.sum(axis=1)
    for target in np.flatnonzero(np.arange(len(totals)) != source):
        able = np.flatnonzero(permitted[:, target] & (spare > 0))
        order = np.argsort(whole[able, target] - wish[able, target], kind="stable")
        raised = able[order[: max(int(totals[target] - whole[:, target].sum()), 0)]]
        whole[raised, target] += 1
        spare[raised] -= 1
    whole[:, source] = spare
    return whole
