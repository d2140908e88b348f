"""The Box-Cox transform of a skewed target, and a way back that keeps the mean."""

import numpy as np
from scipy.special import boxcox, inv_boxcox

from gengdi.core.arrays import Floats
from gengdi.soil.kriging.ordinary import Estimate

POWERS = np.linspace(0, 1, 9)
MIN_VALUE = 0.2  # in standard deviations: values nearer zero would dominate on the log scale
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


class BoxCox:
    """The likeliest power from the logarithm to none, and then mean 0 and variance 1."""

    def __init__(self, values: Floats) -> None:
        self._shift = max(MIN_VALUE * (values.std() or 1) - values.min(), 0)
        shifted = values + self._shift
        self._unit = np.exp(np.log(shifted).mean())
        # Relative to the geometric mean, the likeliest power is the one of least variance.
        self.power = min(POWERS, key=lambda power: boxcox(shifted / self._unit, power).var())
        moved = boxcox(shifted / self._unit, self.power)
        self._mean, self._spread = moved.mean(), moved.std() or 1e-9
        self.values, self._shifted_mean = (moved - self._mean) / self._spread, shifted.mean()

    def keep_mean(self, left_out: Estimate) -> None:
        """Scales the way back so that these predictions of the samples have the samples' mean."""
        self._unit *= self._shifted_mean / (self.back(left_out).mean.mean() + self._shift)

    def back(self, estimate: Estimate) -> Estimate:
        """Mean and variance on the target's scale, integrated over a normal distribution.

        Transforming the mean alone would give the median, which is too low.
        """
        outcomes = estimate.mean + np.sqrt(estimate.variance) * NODES[:, None]
        outcomes = np.minimum(outcomes, self.values.max() + 1) * self._spread + self._mean
        if self.power:
            outcomes = np.maximum(outcomes, -0.999 / self.power)
        outcomes = inv_boxcox(outcomes, self.power) * self._unit - self._shift
        mean = np.average(outcomes, 0, WEIGHTS)
        return Estimate(mean, np.average((outcomes - mean) ** 2, 0, WEIGHTS))
