"""A unit's chance of inflow before any model looks at it, from its period's rates alone.

Periods differ in how much of each class became cropland. Putting that in the prior lets a model
learn from all of them, and predict at the rates of the latest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from gengdi.learn.classifier import Matrix
from gengdi.reserve.indicators import Indicators
from gengdi.reserve.sample import Sample

LATEST = -1


class Prior:
    def __init__(self, sample: Sample) -> None:
        periods = int(sample.period.max(initial=0)) + 1

        def per_period(hectares: NDArray[np.float32]) -> NDArray[np.float64]:
            return np.array([np.bincount(sample.period, own, periods) for own in hectares])

        # A class with little land has a rate near that of all classes: one unit's worth is added.
        inflow, open_land = map(
            per_period, (sample.class_inflow_ha, sample.indicators.open_class_ha)
        )
        unit_ha = open_land.sum() / max(len(sample.unit), 1) or 1
        usual = (inflow.sum() + unit_ha / 2) / (open_land.sum() + unit_ha)
        self._rates = (inflow + usual * unit_ha) / (open_land + unit_ha)
        self._log_odds = np.log((sample.gained.sum() + 0.5) / ((~sample.gained).sum() + 0.5))

    def log_odds(self, indicators: Indicators, period: Any = LATEST) -> NDArray[np.float32]:
        """`period` is one for all units, or one for each."""
        hectares = indicators.open_class_ha + np.float32(1e-12)
        then = (hectares * self._rates[:, np.atleast_1d(period)]).sum(axis=0)
        usual = (hectares * self._rates.mean(axis=1, keepdims=True)).sum(axis=0)
        return (self._log_odds + np.log(then / usual)).astype(np.float32)


def both_classes(log_odds: NDArray[np.float32]) -> Matrix:
    """ln of the chances of no inflow, and of inflow."""
    return log_expit(np.stack([-log_odds, log_odds]))
