"""Residual kriging: a learned trend, plus ordinary kriging of what it leaves at the samples."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.learn.classifier import seeded_copy, set_everywhere
from gengdi.soil.kriging.ordinary import Estimate
from gengdi.soil.models.training import Locations, TrainingSet


class Trend(Protocol):
    held_out: bool
    """Whether `at_samples` predicts each sample without having learned from it."""

    def at_samples(self) -> Floats: ...

    def predict(self, locations: Locations) -> Floats: ...


class ResidualKriging:
    def __init__(self, training: TrainingSet, learn: Callable[[TrainingSet], Trend]) -> None:
        self._training, self._learn, self._trend = training, learn, learn(training)
        self.residuals = training.values - self._trend.at_samples()
        self._kriging = training.kriging(self.residuals)

    def predict(self, locations: Locations) -> Estimate:
        residual, variance = self._kriging.predict(locations.x, locations.y)
        return Estimate(self._trend.predict(locations) + residual, variance)

    def left_out(self) -> Estimate:
        if self._trend.held_out:
            residual, variance = self._kriging.left_out()
            return Estimate(self._training.values - self.residuals + residual, variance)
        return Estimate(
            *self._training.cross_predict(
                lambda rest, locations: ResidualKriging(rest, self._learn).predict(locations)
            )
        )

    def parts(self, locations: Locations) -> dict[str, Floats]:
        return {"trend": self._trend.predict(locations)}


class Regressor:
    """A user's scikit-learn regressor as the trend. It is copied, and given the project's seed."""

    held_out = True

    def __init__(self, training: TrainingSet, regressor: Any) -> None:
        self._training, self._regressor = training, regressor
        self._fitted = seeded_copy(regressor, training.seed)
        set_everywhere(self._fitted, "n_jobs", 1)  # folds and tiles are spread over threads already
        self._fitted.fit(training.features(training.locations).T, training.values)

    def at_samples(self) -> Floats:
        return self._training.cross_predict(
            lambda rest, locations: Regressor(rest, self._regressor).predict(locations)
        )

    def predict(self, locations: Locations) -> Floats:
        return np.ravel(self._fitted.predict(self._training.features(locations).T))
