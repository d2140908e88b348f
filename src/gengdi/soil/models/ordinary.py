"""Ordinary kriging of the target itself, as a model."""

from gengdi.soil.kriging.ordinary import Estimate
from gengdi.soil.models.training import Locations, Model, TrainingSet


class KrigingModel(Model):
    def __init__(self, training: TrainingSet, exact: bool = True) -> None:
        self._kriging = training.kriging(training.values, training.variogram, exact)

    def predict(self, locations: Locations) -> Estimate:
        return self._kriging.predict(locations.x, locations.y)

    def leave_one_out(self) -> Estimate:
        return self._kriging.leave_one_out()
