"""A Gaussian process on the Box-Cox scale (Rasmussen and Williams 2006).

Its covariance is the sum of a nugget, an exponential variogram, a linear term in the features, and
a Matérn 3/2 term with one length per feature. The last two make the trend. The first two are
applied by kriging the trend's residuals, so that any number of samples can take part.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from gengdi.core.arrays import Floats
from gengdi.soil.kriging.covariance import decay
from gengdi.soil.kriging.ordinary import Estimate
from gengdi.soil.kriging.variogram import Variogram
from gengdi.soil.models.box_cox import BoxCox
from gengdi.soil.models.training import Locations, TrainingSet

MAX_FOR_PARAMETERS, MAX_FOR_TREND = 800, 2000
STEPS = 15
# Log-normal priors: the four variances and the variogram's range; then the spread of the lengths.
USUAL, DOUBT, LENGTH_DOUBT = (0.25, 0.3, 0.3, 0.1, 0.3), 1.5, 0.8
MIN_NUGGET = 1e-5
BLOCK = 512


class Parameters(NamedTuple):
    nugget: float
    spatial: float
    smooth: float
    linear: float
    range: float
    lengths: Floats

    @classmethod
    def of(cls, logs: Floats) -> "Parameters":
        nugget, spatial, smooth, linear, reach = np.exp(logs[:5])
        return cls(nugget, spatial, smooth, linear, reach, np.exp(logs[5:]))


class _Posterior:
    """`features` has a row per sample, and ends in x and y."""

    def __init__(self, features: Floats, values: Floats, parameters: Parameters) -> None:
        self._values, self._own = values, parameters
        self.scaled = features / parameters.lengths
        self._lags = cdist(features[:, -2:], features[:, -2:]) / parameters.range
        self._spatial = parameters.spatial * np.exp(-self._lags)
        apart = 3**0.5 * cdist(self.scaled, self.scaled)
        self._falloff = parameters.smooth * np.exp(-apart)
        self._smooth = (1 + apart) * self._falloff
        self._linear = features @ (features.T * (parameters.linear / features.shape[1]))
        covariance = self._smooth + self._linear + self._spatial + 1
        covariance[np.diag_indices(len(values))] += parameters.nugget + MIN_NUGGET
        factor = lapack.dpotrf(covariance.T, lower=True, clean=True, overwrite_a=True)[0]
        self._half_log_determinant = np.log(factor.diagonal()).sum()
        lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        self._inverse = lower.T + np.tril(lower, -1)
        self.weights = self._inverse @ values

    def loss(self) -> tuple[float, Floats]:
        """The negative log marginal likelihood, and its gradient in the parameters' logarithms."""
        excess = self._inverse - np.outer(self.weights, self.weights)
        spatial, falloff = excess * self._spatial, excess * self._falloff
        lengths = falloff.sum(1) @ self.scaled**2 - (self.scaled * (falloff @ self.scaled)).sum(0)
        slopes = [
            self._own.nugget * excess.trace(),
            spatial.sum(),
            np.vdot(excess, self._smooth),
            np.vdot(excess, self._linear),
            np.vdot(spatial, self._lags),
            *6 * lengths,
        ]
        return self._values @ self.weights / 2 + self._half_log_determinant, np.array(slopes) / 2

    def left_out_errors(self, sites: np.ndarray) -> Floats:
        """Each value less its prediction from the samples at other places."""
        errors = self.weights / self._inverse.diagonal()
        for site in np.flatnonzero(np.bincount(sites) > 1):
            twins = np.flatnonzero(sites == site)
            block = self._inverse[np.ix_(twins, twins)]
            errors[twins] = np.linalg.solve(block, self.weights[twins])
        return errors


def fit_hyperparameters(features: Floats, values: Floats) -> Parameters:
    count = features.shape[1]
    usual = np.log([*USUAL, *[count**0.5] * count])
    doubt = np.array([DOUBT] * len(USUAL) + [LENGTH_DOUBT] * count)

    def loss(logs: Floats) -> tuple[float, Floats]:
        value, slopes = _Posterior(features, values, Parameters.of(logs)).loss()
        away = (logs - usual) / doubt
        return value + away @ away / 2, slopes + away / doubt

    bounds = np.column_stack([usual - 9, usual + 6])
    options = {"maxiter": STEPS, "ftol": 1e-4}
    best = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Parameters.of(best.x)


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def matern_sum(centres: Floats, weights: Floats, features: Floats) -> Floats:
    """The weighted sum of Matérn 3/2 correlations with the centres, for each column of features."""
    out, squares = np.zeros(features.shape[1]), np.empty(BLOCK)
    for first in range(0, len(out), BLOCK):
        block, sums = features[:, first : first + BLOCK].copy(), out[first : first + BLOCK]
        for centre in range(len(centres)):
            squares[:] = 0
            for k in range(len(block)):
                own = centres[centre, k]
                for i in range(len(sums)):
                    squares[i] += (block[k, i] - own) ** 2
            weight = weights[centre]
            for i in range(len(sums)):
                apart = math.sqrt(3 * squares[i])
                sums[i] += weight * (1 + apart) * decay(apart)
    return out


class GaussianProcess:
    def __init__(self, training: TrainingSet) -> None:
        self._training, self._power = training, BoxCox(training.values)
        values, features = self._power.values, training.features(training.locations)
        self._low, self._high = features.min(1, keepdims=True), features.max(1, keepdims=True)
        self._centre = features.mean(1, keepdims=True)
        features = np.ascontiguousarray((features - self._centre).T)

        order = np.random.default_rng(training.seed).permutation(len(values))
        some, used = order[:MAX_FOR_PARAMETERS], order[:MAX_FOR_TREND]
        self._own = own = fit_hyperparameters(features[some], values[some])
        posterior = _Posterior(features[used], values[used], own)
        self._centres, self._weights = posterior.scaled, own.smooth * posterior.weights
        self._slopes = posterior.weights @ features[used] * own.linear / features.shape[1]

        residuals = values - self._trend(training.locations)
        variogram = None
        if len(used) == len(values):
            range_m = own.range * training.spread_m
            variogram = Variogram("exponential", own.nugget + MIN_NUGGET, own.spatial, range_m)
        self._kriging = training.kriging(residuals, variogram)
        kriged, variance = self._kriging.left_out()
        errors = residuals - kriged
        # The trend has seen the samples that it was fitted to, which matters if those are most.
        if 2 * len(used) > len(values):
            errors[used] = posterior.left_out_errors(training.sites[used])
        # Kriging's variance lacks the trend's own error.
        self._widening = np.mean(errors**2) / variance.mean()
        self._left_out = Estimate(values - errors, variance * self._widening)
        self._power.keep_mean(self._left_out)

    def _trend(self, locations: Locations) -> Floats:
        # Held to the sampled range: a linear term would run away beyond it.
        features = np.clip(self._training.features(locations), self._low, self._high) - self._centre
        scaled = np.ascontiguousarray(features / self._own.lengths[:, None])
        return self._slopes @ features + matern_sum(self._centres, self._weights, scaled)

    def predict(self, locations: Locations) -> Estimate:
        residual, variance = self._kriging.predict(locations.x, locations.y)
        return self._power.back(
            Estimate(self._trend(locations) + residual, variance * self._widening)
        )

    def left_out(self) -> Estimate:
        return self._power.back(self._left_out)

    def parts(self, locations: Locations) -> dict[str, Floats]:
        return {}
