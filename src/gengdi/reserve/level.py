"""The reserve model ranks places. How much becomes cropland is taken from the forecast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Floats

SCORE_YEARS = 5


@dataclass(frozen=True)
class Level:
    """Hectares of new cropland. Where one is None, the model's own level stands."""

    years: int
    """The span after the last map for which the inflow is given."""
    inflow_ha: Floats | float | None = None
    """In all, or per zone with a last entry for the land outside them."""
    score_periods: float = 1
    """The inflow of `SCORE_YEARS` years, in units of that of the period that was learned."""
    held_out_ha: float | None = None
    """What was to be expected of the last observed period."""


def over_periods(chances: NDArray[np.float32], periods: float) -> NDArray[np.float32]:
    """The chance of any inflow in so many periods, at a constant hazard."""
    return chances if periods == 1 else 1 - (1 - chances) ** np.float32(periods)
