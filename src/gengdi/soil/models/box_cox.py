"""The Box-Cox transform of a skewed target, and a back-transform that is unbiased in the mean."""

import numpy as np
from scipy.special import boxcox, inv_boxcox

from gengdi.core.arrays import Floats
from gengdi.soil.kriging.ordinary import Estimate

POWERS = np.linspace(0, 1, 9)
MIN_VALUE = 0.2  # Values within this many standard deviations of 0 would dominate on the log scale.
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


class BoxCox:
    """Transforms with the maximum-likelihood power from 0 to 1, and then standardises."""

    def __init__(self, values: Floats) -> None:
        self._shift = max(MIN_VALUE * (values.std() or 1) - values.min(), 0)
        shifted = values + self._shift
        self._unit = np.exp(np.log(shifted).mean())
        # In units of the geometric mean, the power of least variance has the highest likelihood.
        self.power = min(POWERS, key=lambda power: boxcox(shifted / self._unit, power).var())
        transformed = boxcox(shifted / self._unit, self.power)
        self._mean, self._std = transformed.mean(), transformed.std() or 1e-9
        self.values, self._shifted_mean = (transformed - self._mean) / self._std, shifted.mean()

    def correct_bias(self, held_out: Estimate) -> None:
        """Rescales the back-transform so that these predictions have the samples' mean."""
        self._unit *= self._shifted_mean / (self.inverse(held_out).mean.mean() + self._shift)

    def inverse(self, estimate: Estimate) -> Estimate:
        """Mean and variance on the target's scale, by Gauss-Hermite quadrature.

        Back-transforming the mean alone would give the median, which is too low.
        """
        outcomes = estimate.mean + np.sqrt(estimate.variance) * NODES[:, None]
        outcomes = np.minimum(outcomes, self.values.max() + 1) * self._std + self._mean
        if self.power:
            outcomes = np.maximum(outcomes, -0.999 / self.power)
        outcomes = inv_boxcox(outcomes, self.power) * self._unit - self._shift
        mean = np.average(outcomes, 0, WEIGHTS)
        return Estimate(mean, np.average((outcomes - mean) ** 2, 0, WEIGHTS))
