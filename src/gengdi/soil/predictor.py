"""A model with all that surrounds it: screening, gap filling, and calibrated limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.soil.distribution import ErrorDistribution
from gengdi.soil.models.ordinary import Ordinary
from gengdi.soil.models.training import Locations, Model, TrainingSet

BATCH = 2**16


class Prediction(NamedTuple):
    prediction: Floats
    std: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Method:
    name: str
    fit: Callable[[TrainingSet], Model]
    drops_outliers: bool = False
    estimator: object = None
    """The user's, if `fit` trains one."""


def beyond_three_sigma(values: Floats) -> NDArray[np.bool_]:
    return abs(values - values.mean()) > 3 * values.std(ddof=1)


class Predictor:
    """Learns from `training` alone, so that cross-validating it tests every choice made."""

    def __init__(self, method: Method, training: TrainingSet) -> None:
        if method.drops_outliers:
            training = training[~beyond_three_sigma(training.values)]
        self.training = training
        self.model = method.fit(replace(training, locations=training.fill_gaps(training.locations)))
        self._scale, self.errors = 1.0, ErrorDistribution.normal()
        plain = isinstance(self.model, Ordinary)
        if plain and training.fixed_variogram:
            return
        mean, variance = self.model.left_out()
        errors, std = training.values - mean, np.sqrt(variance + 1e-200)
        if not plain:
            self._scale = np.sqrt(np.mean(errors**2) / np.mean(std**2)) or 1
        floor = 0 if training.values.min() >= 0 else -np.inf
        self.errors = ErrorDistribution.of(errors / (std * self._scale), floor)

    def predict(self, locations: Locations) -> Prediction:
        out = np.empty((4, len(locations)))
        for first in range(0, len(locations), BATCH):
            part = slice(first, first + BATCH)
            mean, variance = self.model.predict(self.training.fill_gaps(locations[part]))
            mean, std = np.maximum(mean, self.errors.floor), np.sqrt(variance) * self._scale
            lower, upper = self.errors.limits(mean, std)
            out[0, part], out[1, part], out[2, part], out[3, part] = mean, std, lower, upper
        return Prediction(*out)

    def parts(self, locations: Locations) -> dict[str, Floats]:
        parts = self.model.parts(self.training.fill_gaps(locations))
        return {name: np.maximum(part, self.errors.floor) for name, part in parts.items()}
