"""A model with all that surrounds it: screening, gap filling, and calibrated limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from gengdi.geo.arrays import Floats
from gengdi.soil.gaps import filled
from gengdi.soil.models.ordinary import Ordinary
from gengdi.soil.training import Model, Places, Training

TAIL = 0.05
FEWEST_FOR_QUANTILES = 40
BATCH = 2**16


class Prediction(NamedTuple):
    prediction: Floats
    std: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Method:
    name: str
    fit: Callable[[Training], Model]
    drops_outliers: bool = False
    estimator: object = None
    """The user's, if `fit` trains one."""


def beyond_three_sigma(values: Floats) -> NDArray[np.bool_]:
    return abs(values - values.mean()) > 3 * values.std(ddof=1)


def limit_factors(scores: Floats) -> tuple[float, float]:
    """The standardised errors below and above which 5% of new samples fall.

    Taken from the errors' own ranks, as in conformal prediction, since skewed targets have skewed
    errors. A few errors do not show their tails, and Student's t stands in.
    """
    if len(scores) < FEWEST_FOR_QUANTILES:
        half = stdtrit(len(scores) - 1, 1 - TAIL) * np.sqrt(np.mean(scores**2))
        return -half, half
    lower, upper = np.quantile(scores, [TAIL, 1 - TAIL], method="weibull")
    return min(lower, 0), max(upper, 0)


class Predictor:
    """Learns from `training` alone, so that cross-validating it tests every choice made."""

    def __init__(self, method: Method, training: Training) -> None:
        if method.drops_outliers:
            training = training[~beyond_three_sigma(training.values)]
        self.training = training
        self.model = method.fit(replace(training, places=filled(training.places, training)))
        self._scale, self._floor = 1.0, -np.inf
        self._factors = ndtri(TAIL), ndtri(1 - TAIL)
        plain = isinstance(self.model, Ordinary)
        if plain and training.fixed_variogram:
            return
        mean, variance = self.model.left_out()
        errors, std = training.values - mean, np.sqrt(variance + 1e-200)
        if not plain:
            self._scale = np.sqrt(np.mean(errors**2) / np.mean(std**2)) or 1
        self._factors = limit_factors(errors / (std * self._scale))
        self._floor = 0 if training.values.min() >= 0 else -np.inf

    def predict(self, places: Places) -> Prediction:
        out = np.empty((4, len(places)))
        for first in range(0, len(places), BATCH):
            part = slice(first, first + BATCH)
            mean, variance = self.model.predict(filled(places[part], self.training))
            mean, std = np.maximum(mean, self._floor), np.sqrt(variance) * self._scale
            lower, upper = (np.maximum(mean + each * std, self._floor) for each in self._factors)
            out[0, part], out[1, part], out[2, part], out[3, part] = mean, std, lower, upper
        return Prediction(*out)

    def parts(self, places: Places) -> dict[str, Floats]:
        parts = self.model.parts(filled(places, self.training))
        return {name: np.maximum(own, self._floor) for name, own in parts.items()}
