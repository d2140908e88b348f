"""What the reserve model learns from: the units, their indicators, and what counts as inflow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.core.reprs import short_repr
from gengdi.geo.grid import identity_of
from gengdi.geo.summarise import CellSummary
from gengdi.land.maps import Land
from gengdi.reserve.data.units import Units

Period = tuple[int, ...]
"""The start, the end, and any later year in which the inflow must still be cropland."""


@dataclass(frozen=True)
class InflowDataset:
    land: Land
    units: Units
    declared: tuple[CellSummary, ...]
    """The indicators that the user declared, as layers or as the columns of a table."""
    min_inflow_ha: float
    persistent: bool
    project_inflow_ha: NDArray[np.float64] | None = None
    """Per unit, from the polygons of past projects, which can be finer than the land maps."""
    project_years: tuple[int, int] | None = None

    __repr__ = short_repr

    @property
    def identity(self) -> dict[str, object]:
        """All that a cached result depends on."""
        units = identity_of(self.units.grid), self.units.of_pixel
        return vars(self) | {"land": self.land.identity, "units": units}

    @property
    def last_period(self) -> Period:
        """The start and the end of the last period that has labels."""
        return self.project_years or self.periods[-1][:2]

    @property
    def periods(self) -> list[Period]:
        years, dates = self.land.years, 3 if self.persistent else 2
        return [tuple(years[first : first + dates]) for first in range(len(years) - dates + 1)]
