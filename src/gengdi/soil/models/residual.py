"""Residual kriging: a fitted trend, plus ordinary kriging of its residuals."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.learn.classifier import seeded_clone, set_nested_parameter
from gengdi.soil.kriging.ordinary import Estimate
from gengdi.soil.models.training import Locations, Model, TrainingSet


class Trend(Protocol):
    held_out: bool
    """Whether `at_samples` gives out-of-sample predictions."""

    def at_samples(self) -> Floats: ...

    def predict(self, locations: Locations) -> Floats: ...


class ResidualKriging(Model):
    def __init__(self, training: TrainingSet, trend: Callable[[TrainingSet], Trend]) -> None:
        self._training, self._fit_trend, self._trend = training, trend, trend(training)
        self.residuals = training.values - self._trend.at_samples()
        self._kriging = training.kriging(self.residuals, training.variogram_of(self.residuals))

    def predict(self, locations: Locations) -> Estimate:
        residual, variance = self._kriging.predict(locations.x, locations.y)
        return Estimate(self._trend.predict(locations) + residual, variance)

    def leave_one_out(self) -> Estimate:
        if self._trend.held_out:
            residual, variance = self._kriging.leave_one_out()
            return Estimate(self._training.values - self.residuals + residual, variance)
        refit = partial(ResidualKriging, trend=self._fit_trend)
        return Estimate(*self._training.cross_predict(refit))

    def parts(self, locations: Locations) -> dict[str, Floats]:
        return {"trend": self._trend.predict(locations)}


class RegressorTrend:
    """A user's scikit-learn regressor as the trend. It is cloned, and given the project's seed."""

    held_out = True

    def __init__(self, training: TrainingSet, regressor: Any) -> None:
        self._training, self._regressor = training, regressor
        self._fitted = seeded_clone(regressor, training.seed)
        set_nested_parameter(self._fitted, "n_jobs", 1)  # Folds and tiles already fill the threads.
        self._fitted.fit(training.features(training.locations).T, training.values)

    def at_samples(self) -> Floats:
        return self._training.cross_predict(partial(RegressorTrend, regressor=self._regressor))

    def predict(self, locations: Locations) -> Floats:
        return np.ravel(self._fitted.predict(self._training.features(locations).T))


def fit_regressor(training: TrainingSet, regressor: Any) -> ResidualKriging:
    return ResidualKriging(training, partial(RegressorTrend, regressor=regressor))
