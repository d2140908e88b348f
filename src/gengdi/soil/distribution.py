"""The predictive distribution: the prediction plus its standard error times a standardised error.

Intervals and grade areas
-------------------------
The standard error is that of a new sample at the place, so it includes the nugget. Kriging gives
its own, and the other models' are scaled to their left-out errors. A cell's predictive distribution
is its prediction plus its standard error times the standardised left-out errors. Under 40 samples
Student's t stands in for those, and kriging with a fixed `variogram` takes the normal distribution.
The 90% interval runs from its 5% to its 95% point, so it is lopsided for a skewed target, and it
stops at 0 if no sample is negative.

A grade's area is the sum of each cell's area times its probability of that grade, so the areas add
up to the mapped area. The national grades of organic matter lie above 40, 30, 20, 10 and 6 g/kg,
and below. Grade 1 is the richest, and a value on a threshold takes the poorer grade. Without a
unit, a median of 15 or more is taken for g/kg. One under 0.1% is an error, as Excel stores 3.4% as
0.034.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from gengdi.core.arrays import Floats

TAIL = 0.05
LEVELS = np.arange(1, 2000) / 2000
MIN_SCORES_FOR_QUANTILES = 40


class Prediction(NamedTuple):
    """Predictions, with their standard errors and the bounds of their 90% prediction intervals."""

    prediction: Floats
    std: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class ErrorDistribution:
    """The distribution of the standardised error, (value - prediction) / standard error."""

    quantiles: Floats
    """The quantiles at the probabilities in `LEVELS`."""
    floor: float = -np.inf
    """No value lies below it."""

    @classmethod
    def normal(cls) -> "ErrorDistribution":
        return cls(ndtri(LEVELS))

    @classmethod
    def of(cls, scores: Floats, floor: float = -np.inf) -> "ErrorDistribution":
        """Estimates the distribution from standardised leave-one-out errors.

        The quantiles are empirical, as in conformal prediction, since skewed targets have skewed
        errors. A small sample does not show the tails, so Student's t is used for it.
        """
        if len(scores) < MIN_SCORES_FOR_QUANTILES:
            return cls(stdtrit(len(scores) - 1, LEVELS) * np.sqrt(np.mean(scores**2)), floor)
        quantiles = np.quantile(scores, LEVELS, method="weibull")
        # The interval must contain the prediction, even if nearly all errors have one sign.
        quantiles[(LEVELS <= TAIL) & (quantiles > 0)] = 0
        quantiles[(LEVELS >= 1 - TAIL) & (quantiles < 0)] = 0
        return cls(quantiles, floor)

    def interval(self, prediction: Floats, std: Floats) -> list[Floats]:
        """The 90% prediction interval: 5% of new samples fall below it, and 5% above."""
        factors = np.interp([TAIL, 1 - TAIL], LEVELS, self.quantiles)
        return [np.maximum(prediction + factor * std, self.floor) for factor in factors]

    def cdf(self, value: float, prediction: NDArray[Any], std: NDArray[Any]) -> Floats:
        """The probability that a new sample is at most `value`. NaN where the prediction is."""
        gap = value - prediction
        certain = np.where(gap < 0, -np.inf, np.inf)
        scores = np.divide(gap, std, out=certain, where=std > 0)
        below = np.interp(scores, self.quantiles, LEVELS, left=0, right=1)
        return np.where(np.isnan(prediction), np.nan, below * (value >= self.floor))

    def grade_probabilities(
        self, thresholds: Sequence[float], prediction: NDArray[Any], std: NDArray[Any]
    ) -> Floats:
        """One row per grade, from the highest values down. `thresholds` are rising."""
        below = [self.cdf(threshold, prediction, std) for threshold in thresholds]
        return np.diff(below, axis=0, prepend=0, append=1)[::-1]
