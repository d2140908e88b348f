"""The region's flows shared out among zones, by the model and by each zone's own past."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gengdi.change.demand.zone_flows import Amounts
from gengdi.change.demand.zone_past import ZonePast
from gengdi.change.suitability.scoring import Costs
from gengdi.core.arrays import Floats
from gengdi.geo.zones import Zones
from gengdi.land.flows.permissions import Permissions
from gengdi.land.flows.projection import Projection
from gengdi.runtime.tiles import Tile


@dataclass(frozen=True)
class ZoneSplit:
    zones: Zones
    projection: Projection
    usual: Costs
    """These are without any plan. A plan's effect would else be taken for the model's error."""
    _factors: dict[int, Floats] = field(default_factory=dict, repr=False)

    def _summed(self, costs: Costs, permissions: Permissions, flows: Floats) -> Amounts:
        return Amounts.of(costs, permissions, flows, self.zones.index, len(self.zones.names))

    def _past_factors(self, year: int) -> Floats:
        if year not in self._factors:
            land, projected = self.projection.land, self.projection.to(year)
            anywhere = Permissions.of(land.last, np.ones(projected.flows.shape, bool))
            modelled = self._summed(self.usual, anywhere, projected.flows).by_zone
            past = ZonePast.of(self.projection, self.zones, year, projected.lasting)
            self._factors[year] = past.factors(modelled)
        return self._factors[year]

    def within(
        self, box: Tile, costs: Costs, permissions: Permissions, flows: NDArray[np.int64]
    ) -> Amounts:
        """By the model alone, for a part of the map that has flows of its own."""
        costs, index = np.ascontiguousarray(costs[box.window]), self.zones.index[box.window]
        return Amounts.of(costs, permissions, flows.astype(float), index, len(self.zones.names))

    def amounts(
        self, costs: Costs, permissions: Permissions, flows: NDArray[np.int64], year: int
    ) -> Amounts:
        wanted = flows.astype(float)
        summed = self._summed(costs, permissions, wanted)
        if not self.projection.is_possible:
            return summed
        return summed.times(self._past_factors(year)).fitted_to(wanted)
